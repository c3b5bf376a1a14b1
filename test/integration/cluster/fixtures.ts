import { mkdtemp, writeFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { request as forward } from 'node:https';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { afterAll, beforeAll } from 'vitest';
import type { Cluster as Client } from '../../../src/cluster/client.js';
import { valueAt } from '../../../src/support/data.js';
import { type Cluster, type Lab, startLab } from '../../lab/lab.js';

/** One API server for a test file. */
export function useCluster() {
  const site = {
    lab: undefined as unknown as Lab,
    cluster: undefined as unknown as Cluster,
    /** The address and CA, with no login. */
    address: () => ({ host: site.cluster.url, clusterCaCertificate: site.cluster.ca }),
    admin: () => ({ ...site.address(), token: site.cluster.token }),
    /** Writes the files to a new folder, and gives its path. */
    async folder(files: Record<string, string | Buffer>) {
      const dir = await mkdtemp(join(site.lab.dir, 'files-'));
      for (const [name, content] of Object.entries(files)) await writeFile(join(dir, name), content, { mode: 0o700 });
      return dir;
    },
    kubeconfig: (user: object, cluster: object = {}) =>
      dump(
        {
          clusters: [
            {
              name: 'lab',
              cluster: { server: site.cluster.url, 'certificate-authority-data': btoa(site.cluster.ca), ...cluster },
            },
          ],
          users: [{ name: 'me', user }],
          contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'me' } }],
          'current-context': 'lab',
        },
        { lineWidth: -1, skipInvalid: true },
      ),
  };
  beforeAll(async () => {
    site.lab = await startLab();
    site.cluster = await site.lab.cluster({ controllers: false });
  });
  afterAll(() => site.lab.stop());
  return site;
}

export async function userInfo(client: Client) {
  const review = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview', metadata: { name: 'me' } };
  return valueAt(await client.create(review), 'status', 'userInfo');
}

/** The user that the API server takes us for. */
export async function whoAmI(client: Client) {
  return valueAt(await userInfo(client), 'username');
}

/** Passes a request on to the API server, as a gateway does. */
export function relay({ url, ca }: Cluster, request: IncomingMessage, response: ServerResponse, path = request.url) {
  const { method, headers } = request;
  const upstream = forward(`${url}${path}`, { method, headers, ca, agent: false }, (reply) => {
    response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
    reply.on('error', () => response.destroy()).pipe(response);
  });
  request.pipe(upstream.on('error', () => response.destroy()));
  response.once('close', () => upstream.destroy());
}
