import { once } from 'node:events';
import { create, type DescMethod, fromBinary, type MessageInitShape, toBinary } from '@bufbuild/protobuf';
import type { Calls } from './calls.js';
import type { Procedure } from './grpc.js';
import { afterFailure, type MethodName, type Methods, type Request } from './methods.js';
import { type DiagnosticSchema, Provider as service } from './protocol.generated.js';
import type { Diagnostic } from './types.js';

const severities = { error: 1, warning: 2 } as const;

const emptyMessage = new Uint8Array();

/** The RPCs that Terraform may call. `shutDown` is called when Terraform is done with the provider, or has died. */
export function createProcedures(methods: Methods, calls: Calls, shutDown: () => void): Map<string, Procedure> {
  const procedures = new Map((Object.keys(methods) as MethodName[]).map((name) => procedureFor(name, methods, calls)));
  procedures.set('/plugin.GRPCController/Shutdown', async () => {
    shutDown();
    return emptyMessage;
  });
  // Terraform keeps this call open while it runs, so its end shows that Terraform died, even behind a launcher.
  procedures.set('/plugin.GRPCStdio/StreamStdio', async (_, { signal }) => {
    if (!signal.aborted) await once(signal, 'abort');
    shutDown();
    return emptyMessage;
  });
  return procedures;
}

function procedureFor<Name extends MethodName>(name: Name, methods: Methods, calls: Calls): [string, Procedure] {
  const { name: rpc, input, output }: DescMethod = service.method[name];
  const procedure: Procedure = async (bytes, controller) => {
    const request = fromBinary(input, bytes, { readUnknownFields: false }) as Request<Name>;
    const { result, diagnostics } = await calls.run(controller, (call) => methods[name](request, call));
    const response = { ...(result ?? afterFailure[name]?.(request)), diagnostics: diagnostics.map(toWire) };
    return toBinary(output, create(output, response));
  };
  return [`/${service.typeName}/${rpc}`, procedure];
}

function toWire({ severity, summary, detail, path }: Diagnostic): MessageInitShape<typeof DiagnosticSchema> {
  return {
    severity: severities[severity],
    summary,
    detail,
    path: path?.length ? { steps: path.map((attributeName) => ({ attributeName })) } : undefined,
  };
}
