import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';

const HEAD = 'HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n';
const LAST_CHUNK = '0\r\n\r\n';
const REPLY_MS = 6;

interface StandIn {
  origin: string;
  close(): Promise<unknown>;
}

/** A loopback server that answers every request with one reply, given as byte strings. It does nothing else. */
export async function openStandIn(pieces: string[]): Promise<StandIn> {
  const [first, ...rest] = pieces.map((piece) => `${piece.length.toString(16)}\r\n${piece}\r\n`);
  // Apart, so that the client meets both a read that needs its HTTP parser and one that does not.
  const opening = Buffer.from(HEAD + first, 'latin1');
  const ending = Buffer.from(rest.join('') + LAST_CHUNK, 'latin1');
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    socket.on('error', () => {});
    socket.on('data', (bytes) => {
      // A long request comes in several reads.
      if (bytes.toString('latin1', 0, 6) !== 'POST /') return;
      socket.write(opening);
      setTimeout(() => socket.write(ending), REPLY_MS);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  server.on('error', () => {});
  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close() {
      for (const socket of sockets) socket.destroy();
      return once(server.close(), 'close');
    },
  };
}
