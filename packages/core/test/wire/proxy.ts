import { createServer, request as forward } from 'node:http';
import { connect } from 'node:net';
import { listening } from '../support/resources.js';

/** A proxy that takes every request to one port on loopback, so the target's name is never looked up. */
export async function proxyTo(targetUrl: string, password?: string) {
  const port = Number(new URL(targetUrl).port);
  const seen: string[] = [];
  const admits = ({ method, url, headers }) => {
    seen.push(`${method} ${url}`);
    return !password || headers['proxy-authorization'] === `Basic ${btoa(`me:${password}`)}`;
  };
  const server = createServer((request, response) => {
    if (!admits(request)) return void response.writeHead(407).end();
    const { method, headers } = request;
    const onward = { host: '127.0.0.1', port, method, headers, path: new URL(request.url).pathname };
    const sent = forward(onward, (reply) => reply.pipe(response.writeHead(reply.statusCode)));
    request.pipe(sent.on('error', () => response.destroy()));
  }).on('connect', (request, socket) => {
    socket.on('error', () => {});
    if (!admits(request)) return void socket.end('HTTP/1.1 407 Who\r\n\r\n');
    const onward = connect(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    socket.on('close', () => onward.destroy());
    socket.pipe(onward.on('error', () => socket.destroy())).pipe(socket);
  });
  return { ...(await listening(server)), seen };
}
