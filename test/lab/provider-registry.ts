import { createReadStream } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { createAuthority } from './certificates.js';
import { listenOnLoopback } from './ports.js';

export interface ProviderRegistry {
  /** The first part of a provider's source address. */
  readonly host: string;
  /** The authority of its certificate, PEM. */
  readonly ca: string;
  stop(): Promise<void>;
}

/**
 * Serves the files of one release by the provider registry protocol, under any namespace. Like the public registries, it
 * learns the platforms from the checksum file and the protocols from the manifest, and leaves verifying to the client.
 */
export async function startProviderRegistry(folder: string, armouredPublicKey: string): Promise<ProviderRegistry> {
  const files = await readdir(folder);
  const sums = files.find((name) => name.endsWith('_SHA256SUMS')) ?? '';
  const [repository = '', version] = sums.split('_');
  const stem = `${repository}_${version}`;
  const read = (name: string): Promise<string> => readFile(join(folder, name), 'utf8');
  const manifest: { metadata: { protocol_versions: string[] } } = JSON.parse(await read(`${stem}_manifest.json`));
  const protocols = manifest.metadata.protocol_versions;
  const zips = [...(await read(sums)).matchAll(/^(\w+) {2}(\S+_([a-z]+)_(\w+)\.zip)$/gm)].map(
    ([, shasum, filename, os, arch]) => ({ shasum, filename, os, arch }),
  );

  const type = repository.replace('terraform-provider-', '');
  const answers = new Map<string, object>([
    ['/.well-known/terraform.json', { 'providers.v1': '/providers/' }],
    [
      `/${type}/versions`,
      { versions: [{ version, protocols, platforms: zips.map(({ os, arch }) => ({ os, arch })) }] },
    ],
  ]);
  for (const zip of zips) {
    answers.set(`/${type}/${version}/download/${zip.os}/${zip.arch}`, {
      ...zip,
      protocols,
      download_url: `/${zip.filename}`,
      shasums_url: `/${sums}`,
      shasums_signature_url: `/${sums}.sig`,
      signing_keys: { gpg_public_keys: [{ ascii_armor: armouredPublicKey }] },
    });
  }

  const authority = createAuthority();
  const server = createServer(authority.serverCertificate(), ({ url = '' }, response) => {
    const answer = answers.get(url.replace(/^\/providers\/[^/]+/, ''));
    if (answer) response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
    else if (files.includes(url.slice(1))) createReadStream(join(folder, url)).pipe(response);
    else response.writeHead(404).end();
  });
  const { port, close } = await listenOnLoopback(server);
  return { host: `127.0.0.1:${port}`, ca: authority.ca, stop: close };
}
