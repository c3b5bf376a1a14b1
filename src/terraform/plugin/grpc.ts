// The part of gRPC that Terraform uses: one uncompressed request, and one reply. grpc-js would more than double the code that
// the provider loads, and Terraform starts it three times for each command.
import type { Http2Server, ServerHttp2Stream, ServerOptions } from 'node:http2';

/** `controller` aborts when the caller cancels or disconnects. */
export type Procedure = (request: Buffer, controller: AbortController) => Promise<Uint8Array>;

export interface Service {
  /** By path, such as `/plugin.GRPCController/Shutdown`. */
  readonly procedures: ReadonlyMap<string, Procedure>;
  /** Logs an error that a procedure throws. The reply does not quote it, since it may hold a secret. */
  readonly logError: (error: unknown) => void;
}

// One request to apply holds the prior state, the plan and the configuration.
const maxRequestMiB = 256;
/** Before each message: a byte that says whether it is compressed, and four for its length. */
const prefixBytes = 5;
/** With HTTP/2's default of 64 KiB, Terraform would have to pause several times in sending one state. */
const windowBytes = 16 * 1024 * 1024;
const statuses = { ok: 0, resourceExhausted: 8, unimplemented: 12, internal: 13 } as const;
const replyHeaders = { ':status': 200, 'content-type': 'application/grpc' };

export const serverOptions: ServerOptions = {
  settings: { initialWindowSize: windowBytes },
  // Node's default of 10 MB refuses new requests while a large reply is on its way.
  maxSessionMemory: Number.MAX_SAFE_INTEGER,
};

export function serveProcedures(server: Http2Server, { procedures, logError }: Service): void {
  server.on('session', (session) => session.setLocalWindowSize(windowBytes));
  server.on('stream', (stream, headers) => {
    // After an error the stream closes, which cancels the call.
    stream.on('error', () => {});
    const procedure = procedures.get(headers[':path'] ?? '');
    if (!procedure) return fail(stream, 'unimplemented', 'The provider has no such method');
    receive(stream, (request) => {
      answer(stream, procedure, request).catch((error: unknown) => {
        logError(error);
        fail(stream, 'internal', 'The provider failed. With TF_LOG=error, it says why');
      });
    });
  });
}

function receive(stream: ServerHttp2Stream, use: (request: Buffer) => void): void {
  const parts: Buffer[] = [];
  let size = 0;
  const collect = (part: Buffer): void => {
    parts.push(part);
    size += part.length;
    if (size <= prefixBytes + maxRequestMiB * 1024 * 1024) return;
    stream.off('data', collect).off('end', finish);
    fail(stream, 'resourceExhausted', `The request is larger than ${maxRequestMiB} MiB`);
  };
  const finish = (): void => {
    const frame = Buffer.concat(parts.splice(0));
    // A stream also ends when it is cut off, and a truncated request can decode as a different, valid request.
    const isWhole = size >= prefixBytes && frame[0] === 0 && frame.readUInt32BE(1) === size - prefixBytes;
    if (isWhole) use(frame.subarray(prefixBytes));
    else fail(stream, 'internal', 'The request is not one whole, uncompressed message');
  };
  stream.on('data', collect).on('end', finish);
}

async function answer(stream: ServerHttp2Stream, procedure: Procedure, request: Buffer): Promise<void> {
  const controller = new AbortController();
  const cancel = (): void => controller.abort();
  if (stream.closed) cancel();
  stream.once('close', cancel);
  const reply = await procedure(request, controller);
  stream.off('close', cancel);
  if (stream.closed) return;
  const prefix = Buffer.alloc(prefixBytes);
  prefix.writeUInt32BE(reply.length, 1);
  stream.respond(replyHeaders, { waitForTrailers: true });
  stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': statuses.ok }));
  stream.cork();
  stream.write(prefix);
  stream.end(reply);
}

function fail(stream: ServerHttp2Stream, status: keyof typeof statuses, message: string): void {
  if (stream.closed || stream.headersSent) return;
  stream.respond({ ...replyHeaders, 'grpc-status': statuses[status], 'grpc-message': message }, { endStream: true });
  // The rest of the request must be read, or it would use up the connection's window.
  stream.resume();
}
