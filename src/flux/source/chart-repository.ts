import { inMemory } from '../../manifests/files.js';
import { pullArtifact } from '../../oci/pull.js';
import { highestInRange } from '../../oci/range.js';
import { parseAddress } from '../../oci/source.js';
import { helmChartType, isTag } from '../../oci/tags.js';
import { encodeBasic } from '../../support/basic-login.js';
import { collectWithin } from '../../support/bounded.js';
import { cachedByDigest } from '../../support/cache.js';
import { listAt, textAt, valueAt } from '../../support/data.js';
import { isTransientStatus } from '../../support/http-faults.js';
import { parseJson } from '../../support/json.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import { remember } from '../../support/remember.js';
import type { Outcome } from '../../support/retry.js';
import { createRetry } from '../../support/retry.js';
import { createWebClient, resolveLink } from '../../support/web-client.js';
import { parseYaml, textOnlySchema } from '../../support/yaml.js';
import { Unrendered } from '../unrendered.js';
import type { Tree } from '../world.js';
import type { Credentials } from './credentials.js';
import { urlOf } from './origin.js';
import { unpack } from './trees.js';

/** Downloads a chart from a HelmRepository, over HTTP or from an OCI registry. */

export interface WantedChart {
  readonly repository: KubeObject;
  readonly name: string;
  readonly version: string;
  readonly credentials: Credentials;
  readonly cacheDir: string | undefined;
  /** The indexes that this run has downloaded, by their address and login. */
  readonly indexes: Map<string, Promise<string>>;
}

/** source-controller's own limits are 50 and 10. */
const [maxIndexMebibytes, maxChartMebibytes] = [128, 64];
const maxAttempts = 3;

/** Undefined if the repository has no such version. */
export function fetchChart(wanted: WantedChart, operation: Operation): Promise<Tree | undefined> {
  return urlOf(wanted.repository).startsWith('oci://')
    ? pullChart(wanted, operation)
    : downloadChart(wanted, operation);
}

async function pullChart(wanted: WantedChart, operation: Operation): Promise<Tree | undefined> {
  const { repository, name, version, credentials, cacheDir } = wanted;
  const url = `${urlOf(repository).replace(/\/$/, '')}/${name}`;
  const { username, password, '.dockerconfigjson': given } = credentials.login;
  const made = password && JSON.stringify({ auths: { [parseAddress(url).host]: { username, password } } });
  const tag = version.replace('+', '_');
  const artifact = {
    url,
    ref: /^v?\d+\.\d+\.\d+/.test(tag) && isTag(tag) ? { tag } : { semver: version },
    layerMediaType: helmChartType,
    insecure: valueAt(repository, 'spec', 'insecure') === true,
    dockerConfig: given || made,
    certificateAuthority: credentials.certificateAuthority,
    cacheDir,
  };
  const pulled = await pullArtifact(artifact, operation);
  return pulled && inMemory(pulled.files, pulled.folders);
}

async function downloadChart(wanted: WantedChart, operation: Operation): Promise<Tree | undefined> {
  const { repository, name, version, credentials, cacheDir, indexes } = wanted;
  if (!/^https?:\/\//.test(urlOf(repository)) || !URL.canParse(urlOf(repository)))
    throw new Unrendered('unknown', 'Its address is not an HTTP(S) or OCI URL.');
  const home = new URL(urlOf(repository));
  home.pathname = home.pathname.replace(/\/?$/, '/');
  const address = Object.assign(new URL('index.yaml', home), { search: home.search });
  const index = await remember(indexes, JSON.stringify([address, credentials]), async () =>
    String(await download(address, maxIndexMebibytes, home, credentials, operation)),
  );

  const created = (entry: unknown): string => textAt(entry, 'created') ?? '';
  const entries = versionsIn(index, name).toSorted((a, b) => created(b).localeCompare(created(a)));
  const versions = entries.map((entry) => textAt(entry, 'version') ?? '');
  const entry =
    entries[versions.indexOf(versions.includes(version) ? version : (highestInRange(versions, version) ?? ''))];
  if (!entry) return undefined;
  const url = resolveLink(home, String(listAt(entry, 'urls')[0] ?? ''));
  if (typeof url === 'string') throw new Unrendered('unknown', `Its index refers to ${url}.`);
  const archive = await cachedByDigest(cacheDir, textAt(entry, 'digest') ?? '', () =>
    download(url, maxChartMebibytes, home, credentials, operation),
  );
  return unpack(archive, 'Its archive');
}

/** An index may describe 100,000 versions, so only the lines of the one chart are parsed where Helm's layout allows. */
function versionsIn(index: string, name: string): readonly unknown[] {
  if (index.startsWith('{')) return listAt(parseJson(index), 'entries', name);
  const start = index.indexOf(`\n  ${name}:\n`);
  const nextKey = /\n(?: {2})?[^\s#-]/g;
  nextKey.lastIndex = start + 1;
  const text = start < 0 ? index : `entries:${index.slice(start, nextKey.exec(index)?.index)}`;
  return listAt(parseYaml(text, 'Its index', 'manifests', textOnlySchema)[0], 'entries', name);
}

/** The login goes only to `home`'s own server, also where the index sends us elsewhere. */
function download(
  start: URL,
  maxMebibytes: number,
  home: URL,
  { login: { username, password }, certificateAuthority }: Credentials,
  operation: Operation,
): Promise<Buffer> {
  const { signal } = operation;
  const client = createWebClient({ signal, idleTimeoutMs: 15_000, maxAttempts, certificateAuthority });
  const sendsLogin = username && password && start.origin === home.origin;
  const failure = ({ origin }: URL, detail: string): Unrendered => new Unrendered('unknown', `${origin}: ${detail}`);
  return createRetry(operation)(signal, () =>
    client<Outcome<Buffer>>(start, {
      method: 'GET',
      headers: { authorization: sendsLogin ? `Basic ${encodeBasic(username, password)}` : undefined },
      async read({ status, chunks }, url) {
        const attempts = isTransientStatus(status) ? maxAttempts : 1;
        if (status !== 200) return { error: failure(url, `It answered HTTP ${status}.`), attempts };
        const value = await collectWithin(chunks, maxMebibytes * 1024 * 1024);
        return value ? { value } : { error: failure(url, `It sent more than ${maxMebibytes} MiB.`), attempts };
      },
      explain: failure,
    }),
  );
}
