#!/usr/bin/env node
import { main } from './main.js';
import { favourMainThread } from './single-core.js';

favourMainThread();
// A closed pipe, as from `| head`, must not end a run before it is saved.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
process.exitCode = await main(process.argv.slice(2));
