import { createRequire } from 'node:module';
import type * as Undici from 'undici';

// undici's main module installs a global dispatcher, which would change `fetch` in the caller's program.
// Its parts do not, and load in a third of the time. package.json pins the minor version that has these paths.
const require = createRequire(import.meta.url);

// The first time that any buffer is detached, V8 throws away all compiled code that reads one. undici's parser
// detaches one when its memory grows, which would be in mid-run, so it is got over with here.
new ArrayBuffer(1).transfer();

export const Client: typeof Undici.Client = require('undici/lib/dispatcher/client.js');
export const buildConnector: typeof Undici.buildConnector = require('undici/lib/core/connect.js');
export const request: (
  this: Undici.Client,
  options: Undici.Dispatcher.RequestOptions,
) => Promise<Undici.Dispatcher.ResponseData> = require('undici/lib/api/api-request.js');
export const tunnel: (
  this: Undici.Client,
  options: Omit<Undici.Dispatcher.ConnectOptions, 'origin'>,
) => Promise<Undici.Dispatcher.ConnectData> = require('undici/lib/api/api-connect.js');

const { kConnect } = require('undici/lib/core/symbols.js');

/** Connects a client that has no request yet. If that fails, the client emits `connectionError` instead. */
export const connectNow = (client: Undici.Client, onConnect: () => void): void =>
  Reflect.get(client, kConnect).call(client, onConnect);
