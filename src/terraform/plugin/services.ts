import { create, type DescMethod, fromBinary, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import { Server, type ServerUnaryCall, type ServerWritableStream, type sendUnaryData } from '@grpc/grpc-js';
import type { Calls } from './calls.js';
import type { MethodName, Methods, Request } from './methods.js';
import { type DiagnosticSchema, Provider as service } from './protocol.generated.js';
import type { Diagnostic } from './types.js';

// The default is 4 MiB, and one request to apply holds the prior state, the plan and the configuration.
const maxMessageBytes = 256 * 1024 * 1024;
const severities = { error: 1, warning: 2 } as const;

/** A gRPC server for the provider, not yet listening. `shutDown` is called when Terraform is done with it, or gone. */
export function createServer(methods: Methods, calls: Calls, shutDown: () => void): Server {
  const server = new Server({
    'grpc.max_receive_message_length': maxMessageBytes,
    'grpc.max_send_message_length': maxMessageBytes,
    'grpc.enable_channelz': 0,
  });
  for (const name of Object.keys(methods) as MethodName[]) register(server, name, methods, calls);

  const shutDownOnRequest = (_: unknown, reply: sendUnaryData<Buffer>): void => {
    reply(null, Buffer.alloc(0));
    shutDown();
  };
  server.register('/plugin.GRPCController/Shutdown', shutDownOnRequest, asIs, asIs, 'unary');
  // Terraform keeps this stream open while it runs, so its closing shows that Terraform died, even behind a launcher.
  const shutDownOnEnd = (stream: ServerWritableStream<Buffer, Buffer>): void => void stream.on('cancelled', shutDown);
  server.register('/plugin.GRPCStdio/StreamStdio', shutDownOnEnd, asIs, asIs, 'serverStream');
  return server;
}

function register<Name extends MethodName>(server: Server, name: Name, methods: Methods, calls: Calls): void {
  const { answer, afterFailure } = methods[name];
  const { name: rpc, input, output }: DescMethod = service.method[name];
  const handle = async (
    exchange: ServerUnaryCall<Request<Name>, object>,
    reply: sendUnaryData<object>,
  ): Promise<void> => {
    const { request } = exchange;
    const controller = new AbortController();
    const cancel = (): void => controller.abort();
    exchange.on('cancelled', cancel);
    const { result, diagnostics } = await calls.run(controller, (call) => answer(request, call));
    exchange.off('cancelled', cancel);
    reply(null, { ...(result ?? afterFailure?.(request)), diagnostics: diagnostics.map(toWire) });
  };
  server.register(
    `/${service.typeName}/${rpc}`,
    handle,
    (response: object) => Buffer.from(toBinary(output, create(output, { ...response }))),
    (bytes: Buffer) => fromBinary(input, bytes) as Request<Name>,
    'unary',
  );
}

function toWire({ severity, summary, detail, path }: Diagnostic): MessageInitShape<typeof DiagnosticSchema> {
  return {
    severity: severities[severity],
    summary,
    detail,
    path: path?.length ? { steps: path.map((attributeName) => ({ attributeName })) } : undefined,
  };
}

function asIs(bytes: Buffer): Buffer {
  return bytes;
}
