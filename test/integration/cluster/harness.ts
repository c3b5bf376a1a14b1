import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { onTestFinished } from 'vitest';
import { type Cluster, connect } from '../../../src/cluster/client.js';
import type { KubernetesSpec } from '../../../src/spec/kubernetes.js';
import { FluxstrapError } from '../../../src/support/errors.js';
import { type RunControls, runOperation } from '../../../src/support/operation.js';
import { createAuthority } from '../../lab/certificates.js';
import { listenOnLoopback } from '../../lab/ports.js';

export function using<T>(
  spec: KubernetesSpec,
  work: (cluster: Cluster) => Promise<T>,
  controls?: Partial<RunControls>,
) {
  return runOperation({ timeout: 120_000, ...controls }, async (operation) => work(await connect(spec, operation)));
}

export async function failureOf(work: Promise<unknown>) {
  const outcome = await work.catch((error) => error);
  if (outcome instanceof FluxstrapError) return outcome;
  throw new Error(`Expected a FluxstrapError, but got ${outcome?.stack ?? JSON.stringify(outcome)}`);
}

export function configMap(name: string, rest: object = {}, namespace = 'default') {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace }, ...rest };
}

export function definition(kind: string, group: string, plural = `${kind.toLowerCase()}s`) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}

/** An HTTPS server that answers as the test says, until the test ends. */
export async function scriptedServer(
  answer: (request: IncomingMessage, response: ServerResponse, nth: number) => void,
) {
  const authority = createAuthority({ isIntermediate: true });
  const requests: IncomingMessage[] = [];
  const server = createServer(authority.serverCertificate(), (request, response) => {
    answer(request, response, requests.push(request));
  });
  const { port, close } = await listenOnLoopback(server);
  onTestFinished(close);
  return { requests, close, spec: { host: `https://127.0.0.1:${port}`, clusterCaCertificate: authority.ca } };
}

export function reply(response: ServerResponse, status: number, body: object, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', 'audit-id': '1', ...headers });
  response.end(JSON.stringify(body));
}
