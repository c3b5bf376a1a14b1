import { cachedByDigest } from '../support/cache.js';
import { isRecord, listAt, numberAt, textAt, valueAt } from '../support/data.js';
import { sha256 } from '../support/digest.js';
import { FluxstrapError, messageOf } from '../support/errors.js';
import { parseJson } from '../support/json.js';
import type { Operation } from '../support/operation.js';
import { withOwnSignal } from '../support/operation.js';
import type { Extracted } from './layer.js';
import { extractLayer } from './layer.js';
import { openRegistry, type Registry } from './registry.js';
import type { ArtifactSource } from './source.js';
import { helmChartType, isTag, resolveRange } from './tags.js';
import { pullFailure } from './transport.js';

export type { ArtifactSource } from './source.js';

/** Its files, before any ignore rule. */
export interface Artifact extends Extracted {
  /** Of the manifest, as in the source's revision: `sha256:<hex>`. */
  readonly digest: string;
}

const maxManifestBytes = 4 * 1024 * 1024;
const maxLayerBytes = 64 * 1024 * 1024;
const maxIndexDepth = 4;
const manifestTypes = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join();
const pushAgain = 'Push it again with `flux push artifact`.';

/** What source-controller would extract, held in memory. Undefined if the tag, digest or range matches nothing. */
export async function pullArtifact(source: ArtifactSource, operation: Operation): Promise<Artifact | undefined> {
  const { digest, semver, tag } = source.ref;
  if (digest ? !isDigest(digest) : !semver && tag && !isTag(tag)) {
    throw new FluxstrapError('invalid-input', {
      summary: `${JSON.stringify(digest || tag)} is not an OCI ${digest ? 'digest' : 'tag'}`,
      remedy: digest ? 'Write sha256: and 64 hexadecimal digits.' : 'Use up to 128 letters, digits and any of _.-',
    });
  }
  return withOwnSignal(operation.signal, async (signal) => {
    const registry = await openRegistry(source, { ...operation, signal });
    const reference = digest || (semver ? await resolveRange(registry, semver) : tag || 'latest');
    const manifest = reference && (await download(registry, 'manifests', reference, maxManifestBytes));
    if (!manifest) return undefined;
    const layer = await downloadLayer(registry, await layersOf(registry, manifest));
    const extracted = await extractLayer(layer).catch((cause) => {
      throw pullFailure(source, `Its layer cannot be extracted. ${messageOf(cause)}`, pushAgain, cause);
    });
    return { digest: `sha256:${sha256(manifest)}`, ...extracted };
  });
}

/** Of an index, Flux takes the first manifest for linux/amd64 or for no platform, wherever it runs. */
async function layersOf(registry: Registry, text: Buffer, depth = 0): Promise<readonly unknown[]> {
  const manifest = parseJson(text);
  if (!isRecord(manifest)) throw pullFailure(registry.source, 'Its manifest is no JSON object.', pushAgain);
  if (!manifest.manifests) return listAt(manifest, 'layers');
  const child = listAt(manifest, 'manifests').find((entry) => {
    const platform = valueAt(entry, 'platform');
    return !platform || (textAt(platform, 'os') === 'linux' && textAt(platform, 'architecture') === 'amd64');
  });
  if (!child || depth >= maxIndexDepth) {
    throw pullFailure(registry.source, 'It is an index with no manifest for linux/amd64.', pushAgain);
  }
  return layersOf(registry, await downloadPart(registry, 'manifests', child, maxManifestBytes), depth + 1);
}

function downloadLayer(registry: Registry, layers: readonly unknown[]): Promise<Buffer> {
  const { source } = registry;
  const type = source.layerMediaType;
  const layer = layers.find((each) => !type || textAt(each, 'mediaType') === type);
  if (!layer) throw pullFailure(source, `It has no layer${type ? ` of the type ${type}` : ''}.`, pushAgain);
  if ((numberAt(layer, 'size') ?? 0) > maxLayerBytes) {
    const remedy = 'Leave out of the artifact what the cluster does not apply.';
    throw pullFailure(source, `Its layer is larger than ${maxLayerBytes / 1024 / 1024} MiB.`, remedy);
  }
  const pull = (): Promise<Buffer> => downloadPart(registry, 'blobs', layer, maxLayerBytes);
  // Other artifacts may hold Secrets, and are kept off the disk.
  const isChart = textAt(layer, 'mediaType') === helmChartType;
  return isChart ? cachedByDigest(source.cacheDir, textAt(layer, 'digest') ?? '', pull) : pull();
}

type Store = 'manifests' | 'blobs';

/** What a manifest refers to. */
async function downloadPart(registry: Registry, store: Store, descriptor: unknown, maxBytes: number): Promise<Buffer> {
  const digest = textAt(descriptor, 'digest') ?? '';
  if (!isDigest(digest)) throw pullFailure(registry.source, 'Its manifest has a digest that is no SHA-256.', pushAgain);
  const content = await download(registry, store, digest, maxBytes);
  if (!content) throw pullFailure(registry.source, `The registry lacks its part ${digest}.`, pushAgain);
  return content;
}

async function download(
  { source, get }: Registry,
  store: Store,
  reference: string,
  maxBytes: number,
): Promise<Buffer | undefined> {
  const reply = await get(`${store}/${reference}`, { accept: store === 'blobs' ? '*/*' : manifestTypes, maxBytes });
  if (reply && isDigest(reference) && reference !== `sha256:${sha256(reply.body)}`) {
    throw pullFailure(source, `What ${reply.url.origin} sent for ${reference} has another digest.`, pushAgain);
  }
  return reply?.body;
}

function isDigest(text: string): boolean {
  return /^sha256:[0-9a-f]{64}$/.test(text);
}
