import { closeSync, openSync, readFileSync } from 'node:fs';
import type { OnReadOpts, Socket } from 'node:net';
import { devNull } from 'node:os';
import { unescape as percentDecode } from 'node:querystring';
import tls from 'node:tls';
import type { buildConnector as Connect } from 'undici';
import { messageOf, PlanError } from '../errors.js';
import { proxyFor } from './proxy-settings.js';
import { buildConnector, Client, tunnel } from './undici.js';

export interface TlsOptions {
  caFile?: string;
  insecure?: boolean;
}

/** The way to one origin: directly or through a proxy, with what to trust and which credentials the URLs held. */
export interface Route {
  origin: string;
  proxy?: { origin: string; headers: Record<string, string> };
  /** What comes before each request's path: the origin, when a proxy forwards plain HTTP. */
  pathStart: string;
  headers: Record<string, string>;
  secrets: string[];
  ca?: string;
  insecure: boolean;
}

const CONNECT_TIMEOUT_MS = 30_000;
/** Node gives up on an address after 500 ms, before a busy server's dropped SYN has been sent again. */
const NEXT_ADDRESS_MS = 1500;
/** More than other lookups can have let go of since one failed. */
const SPARE_DESCRIPTORS = 32;

export const isLoopback = ({ hostname }: URL): boolean =>
  /^(127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|\[::ffff:7f[\da-f]{2}:[\da-f]+\]|(.+\.)?localhost\.?)$/.test(hostname);

function basicAuthorization(url: URL, header: string, secrets: string[]): Record<string, string> {
  if (!url.username && !url.password) return {};
  const [user, password] = [percentDecode(url.username), percentDecode(url.password)];
  const encoded = Buffer.from(`${user}:${password}`).toString('base64');
  secrets.push(encoded, password, user);
  return { [header]: `Basic ${encoded}` };
}

function readCa(path: string): string {
  try {
    const pem = readFileSync(path, 'utf8');
    if (!pem.includes('-----BEGIN CERTIFICATE-----')) throw new Error('it holds no PEM certificate');
    return pem;
  } catch (error) {
    throw new PlanError(`Cannot use the CA file ${path}: ${messageOf(error)}`);
  }
}

export function routeTo(url: URL, { caFile, insecure = false }: TlsOptions): Route {
  const secrets: string[] = [];
  const headers = basicAuthorization(url, 'authorization', secrets);
  const route = { origin: url.origin, pathStart: '', headers, secrets, insecure, ca: caFile && readCa(caFile) };
  const proxyText = isLoopback(url) ? '' : proxyFor(url);
  if (!proxyText) return route;
  const proxyUrl = URL.parse(proxyText);
  if (proxyUrl?.protocol !== 'http:' && proxyUrl?.protocol !== 'https:') {
    throw new PlanError('The proxy in the environment is not an http or https URL. Fix it, or set NO_PROXY.');
  }
  const proxy = { origin: proxyUrl.origin, headers: basicAuthorization(proxyUrl, 'proxy-authorization', secrets) };
  if (url.protocol === 'https:') return { ...route, proxy };
  return { ...route, proxy, pathStart: url.origin, headers: { ...headers, ...proxy.headers, host: url.host } };
}

function addressOf(origin: string): Connect.Options {
  const { hostname, host, protocol, port } = new URL(origin);
  return { hostname: hostname.replace(/^\[|\]$/g, ''), host, protocol, port };
}

/** A name lookup that has no file descriptor to work with says that the name is unknown, so we try for some. */
function withTrueCause(error: NodeJS.ErrnoException): unknown {
  if (error.syscall !== 'getaddrinfo') return error;
  const opened: number[] = [];
  try {
    while (opened.length < SPARE_DESCRIPTORS) opened.push(openSync(devNull, 'r'));
    return error;
  } catch (cause) {
    return Object.assign(error, { code: (cause as NodeJS.ErrnoException).code });
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}

/** Node ignores `onread` for TLS that runs inside another socket, so this gives a tunnel the same behaviour. */
function withOnRead(socket: Socket, onread: OnReadOpts | undefined): Socket {
  if (!onread) return socket;
  const buffer = onread.buffer as Buffer;
  const push = socket.push.bind(socket);
  // A chunk is at most one TLS record, 16 KiB.
  socket.push = (chunk: Buffer | null) =>
    chunk ? onread.callback.call(socket, chunk.copy(buffer), buffer) : push(null);
  socket.resume = () => {
    if (!socket.destroyed) socket._read(0);
    return socket;
  };
  return socket;
}

/** A function that opens a socket along the route. Aborting `signal` ends the sockets that are still connecting. */
export function socketOpener(route: Route, signal: AbortSignal, onread?: OnReadOpts): () => Promise<Socket> {
  const { origin, proxy, ca, insecure } = route;
  // One context for all sockets: building it from the root certificates takes tens of milliseconds.
  const secureContext = ca ? tls.createSecureContext({ ca: [...tls.getCACertificates(), ca] }) : undefined;
  const options = {
    secureContext,
    // Reads are stamped and taken apart as HTTP/1.1, with one request on a socket.
    allowH2: false,
    rejectUnauthorized: !insecure,
    timeout: CONNECT_TIMEOUT_MS,
    autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_MS,
  };
  const connector = buildConnector({ ...options, onread } as Connect.BuildOptions);
  const connecting = new Set<{ destroy(error: Error): unknown }>();
  signal.addEventListener('abort', () => {
    for (const pending of connecting) pending.destroy(new Error('cancelled while connecting'));
  });
  const open = (address: Connect.Options): Promise<Socket> =>
    new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const socket = connector(address, (error, connected) => {
        connecting.delete(socket);
        if (error) reject(withTrueCause(error));
        else resolve(connected);
      }) as unknown as Socket;
      connecting.add(socket);
    });

  const address = addressOf(proxy && route.pathStart ? proxy.origin : origin);
  if (!proxy || route.pathStart) return () => open(address);
  const authority = `${new URL(origin).hostname}:${address.port || 443}`;
  return async () => {
    const client = new Client(proxy.origin, { connect: options, headersTimeout: CONNECT_TIMEOUT_MS });
    connecting.add(client);
    try {
      const headers = { ...proxy.headers, host: authority };
      const { statusCode, socket } = await tunnel.call(client, { path: authority, headers });
      if (statusCode === 200) return withOnRead(await open({ ...address, httpSocket: socket as Socket }), onread);
      socket.on('error', () => {}).destroy();
      throw Object.assign(new Error(`the proxy answered CONNECT with HTTP ${statusCode}`), { code: 'PROXY_REFUSED' });
    } finally {
      connecting.delete(client);
      await client.destroy();
    }
  };
}

/** undici's form of a socket opener. */
export const connectorOf =
  (open: () => Promise<Socket>): Connect.connector =>
  (_address, callback) => {
    open().then(
      (socket) => callback(null, socket),
      (error) => callback(error, null),
    );
  };
