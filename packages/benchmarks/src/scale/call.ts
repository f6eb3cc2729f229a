// Makes one library call of the table, as a process that main.ts times.
import { CASES } from './cases.js';

const [name = '', job = ''] = process.argv.slice(2);
const chosen = CASES[name];
if (!chosen || !('call' in chosen)) throw new Error(`${name} is not a library case.`);
await chosen.call(JSON.parse(job));
