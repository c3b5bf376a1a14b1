import { createHash } from 'node:crypto';
import { createServer, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { gzipSync } from 'node:zlib';
import { Header, type HeaderData } from 'tar/header';
import { releaseFromCli } from '../../scripts/embed-release.js';
import type { Identity } from '../lab/certificates.js';
import { listenOnLoopback } from '../lab/ports.js';
import { program } from '../lab/programs.js';

/** The versions for which the lab has a flux CLI. */
export const fluxPrograms = { 'v2.8.3': 'flux-2.8.3', 'v2.8.8': 'flux' } as const;
export type LabVersion = keyof typeof fluxPrograms;

export interface Fault {
  /** Strikes requests whose path holds this text; all, if it is left out. */
  readonly path?: string;
  /** How often; once, if it is left out. */
  times?: number;
  /** A status, a connection that is reset before or during the reply, or a reply of the test's own. */
  readonly reply: number | 'reset' | 'cut' | ((response: ServerResponse) => void);
}

export type ReleaseServer = Awaited<ReturnType<typeof startReleaseServer>>;

export const archivePath = (version: string) => `/download/${version}/manifests.tar.gz`;
export const checksumsPath = (version: string) => `/download/${version}/flux_${version.slice(1)}_checksums.txt`;
export const checksumOf = (content: Buffer) => createHash('sha256').update(content).digest('hex');

/** Serves releases on loopback at GitHub's paths. Paths in `files` and `requests` are relative to `url`. */
export async function startReleaseServer({ tls }: { tls?: Identity } = {}) {
  const base = '/flux2/releases';
  const server = tls ? createTlsServer(tls) : createServer();
  const { port, close } = await listenOnLoopback(server);
  const site = {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}${base}`,
    /** Where `/latest` redirects to. `add` sets it. */
    latest: undefined as string | undefined,
    files: new Map<string, Buffer | string>(),
    requests: [] as { path: string; authorization: string | undefined }[],
    faults: [] as Fault[],
    /** Serves the release that the real flux CLI of that version carries, with its checksums. */
    async add(version: LabVersion) {
      const release = releaseFromCli(await program(fluxPrograms[version]));
      site.publish(version, pack([...release.files].map(([path, content]) => ({ path, content }))));
      return release;
    },
    /** Serves any bytes as a release, with checksums that fit. */
    publish(version: string, archive: Buffer) {
      site.files.set(archivePath(version), archive);
      site.files.set(
        checksumsPath(version),
        `${'0'.repeat(64)}  install.yaml\n${checksumOf(archive)}  manifests.tar.gz\n`,
      );
      site.latest = version;
    },
    stop: close,
  };

  const redirectOf = (path: string) => {
    if (site.latest && path === '/latest') return `${site.url}/tag/${site.latest}`;
    if (site.latest && path === '/latest/download/manifests.tar.gz') return site.url + archivePath(site.latest);
    return undefined;
  };
  server.on('request', (request, response: ServerResponse) => {
    const path = (request.url ?? '').replace(base, '');
    site.requests.push({ path, authorization: request.headers.authorization });
    const fault = site.faults.find((each) => each.times !== 0 && path.includes(each.path ?? ''));
    const [location, file] = [redirectOf(path), site.files.get(path)];
    if (fault) strike(fault, response);
    else if (location) response.writeHead(302, { location }).end();
    else response.writeHead(file === undefined ? 404 : 200).end(file);
  });
  return site;
}

/** The least that passes for a release, for `pack`. Each file holds `content`. */
export const smallRelease = (content = 'small') =>
  ['rbac.yaml', 'source-controller.yaml', 'kustomize-controller.yaml'].map((path) => ({ path, content }));

/** A .tar.gz of exactly these entries, however odd. */
export function pack(entries: readonly (HeaderData & { content?: string })[]) {
  const blocks = entries.flatMap(({ content = '', ...fields }) => {
    const [header, body] = [Buffer.alloc(512), Buffer.from(content)];
    new Header({ type: 'File', mode: 0o644, mtime: new Date(0), size: body.length, ...fields }).encode(header);
    return [header, body, Buffer.alloc(-body.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

function strike(fault: Fault, response: ServerResponse) {
  fault.times = (fault.times ?? 1) - 1;
  const { reply } = fault;
  if (typeof reply === 'function') reply(response);
  else if (reply === 'reset') response.destroy();
  else if (reply === 'cut') response.writeHead(200, { 'content-length': 1000 }).write('x', () => response.destroy());
  else response.writeHead(reply).end();
}
