import type { Kind } from '../../cluster/client.js';
import { isRecord, listAt, textAt, valueAt } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { remember } from '../../support/remember.js';
import { checkUnderstood, modelledKinds, settingsOf, wholeSpecOf } from '../fields.js';
import { artifactGenerators, credentialsOf, isSuspended, sourceAt } from '../objects.js';
import { attempt, Unrendered } from '../unrendered.js';
import type { Fetched, Find, Sources, Tree } from '../world.js';
import { isUnreadable, unreadable } from '../world.js';
import type { ParsedFiles } from './artifact.js';
import { Artifact } from './artifact.js';
import type { Mount } from './checkout.js';
import { submoduleSource } from './checkout.js';
import { generate, generatorsOf } from './generator.js';
import { pathWithin, readFile } from './trees.js';

/** What a reference leads to, through any includes and generators. Finding that out reads no file. */
export interface Resolved<Content> {
  /** A digest of the settings of all the objects on the way. */
  readonly address: string;
  /** With `address`, it is equal for equal content, whether or not we can read that. */
  readonly edition: string;
  /** Whether one of those objects is suspended, so that new content does not reach the reader. */
  readonly isSuspended: boolean;
  /** The settings and credentials of those that fail to fetch, since any change to them may let new content through. */
  readonly failing?: string;
  /** Throws `Unrendered` if there is no content. */
  open(): Promise<Content>;
}

/** The objects of a world, as Flux has left them so far. */
export interface Objects {
  readonly find: Find;
  list(kind: Kind): Promise<KubeObject[]>;
  /** Differs between two worlds if Flux has applied or deleted the object in only one of them. It reads nothing. */
  versionOf(ref: ObjectRef): string;
  /** Whether the cluster's object fails, before any change to it. */
  isFailing(ref: ObjectRef): Promise<boolean>;
}

/** Bounds includes, submodules and generators that lead to each other, in a cycle too. */
const maxDepth = 5;
const fetchedKinds = ['GitRepository', 'OCIRepository', 'Bucket'];

/** Something that is made from `parts`. `settings` are its own. */
export function derived<Content>(
  settings: unknown,
  parts: readonly Omit<Resolved<unknown>, 'open'>[],
  open: () => Promise<Content>,
): Resolved<Content> {
  return {
    address: sha256(JSON.stringify([settings, parts.map(({ address }) => address)])),
    edition: parts.map(({ edition }) => edition).join(' '),
    isSuspended: parts.some((part) => part.isSuspended),
    failing: parts.map(({ failing }) => failing).join(''),
    open,
  };
}

/** An object, as a part of something that is derived from it. */
function partOf(object: KubeObject, edition = ''): Omit<Resolved<unknown>, 'open'> {
  return { address: `${object.kind} ${settingsOf(object)}`, edition, isSuspended: isSuspended(object) };
}

/** Stands for an object that does not exist. */
export function absent<Content>(ref: ObjectRef): Resolved<Content> {
  const problem = new Unrendered('waiting', `${describeObject(ref)} does not exist`);
  return derived(problem.summary, [], () => Promise.reject(problem));
}

/** Stands for an object that we may not read. `edition` is that of whatever it may lead to. */
export function unread<Content>(ref: ObjectRef, edition = ''): Resolved<Content> {
  const summary = `${describeObject(ref)} cannot be read`;
  const problem = new Unrendered('unknown', { summary, remedy: 'Use a Kubernetes login that may read it.' });
  return derived(summary, [{ address: '', edition, isSuspended: false }], () => Promise.reject(problem));
}

export function treeOf(fetched: Fetched, subject: string): Tree {
  if (!fetched) throw new Unrendered('waiting', `${subject} does not exist`);
  if (!('list' in fetched)) throw new Unrendered('unknown', fetched);
  return fetched;
}

/** Finds the files of source objects. Sources with one address share their reads. */
export class SourceResolver {
  readonly #sources: Sources;
  readonly #objects: Objects;
  readonly #parsed: ParsedFiles;
  readonly #artifacts: Map<string, Promise<unknown>>;

  constructor(sources: Sources, objects: Objects, parsed: ParsedFiles) {
    this.#sources = sources;
    this.#objects = objects;
    this.#parsed = sources.shared?.parsed ?? parsed;
    this.#artifacts = sources.shared?.artifacts ?? new Map();
  }

  async resolve(ref: ObjectRef, depth = 0): Promise<Resolved<Artifact>> {
    if (depth > maxDepth) return unfollowed([], `Sources lead to each other more than ${maxDepth} deep`);
    if (ref.kind === 'ExternalArtifact') return this.#shared(ref, await this.#external(ref, depth));
    const source = await this.#objects.find(ref);
    if (!source) return absent(ref);
    if (isUnreadable(source)) return this.hidden(ref);
    if (!fetchedKinds.includes(ref.kind))
      return unfollowed([partOf(source)], `The files of ${describeObject(ref)} cannot be read`);
    return this.#fetched(source, depth);
  }

  /** A source that we may not read may have any address, and any other such object may lead to any source. */
  hidden<Content>(ref: ObjectRef): Resolved<Content> {
    const kinds = fetchedKinds.includes(ref.kind) ? [ref.kind] : fetchedKinds;
    return unread(ref, kinds.map((kind) => this.#sources.editionOf(unreadable({ ...ref, kind }))).join(' '));
  }

  /** A source, as a part of what is fetched through it. The status of `reporter` shows whether that fails. */
  async fetchedThrough(source: KubeObject, edition = '', reporter = source): Promise<Omit<Resolved<unknown>, 'open'>> {
    const part = partOf(source, edition);
    if (!(await this.#objects.isFailing(reporter))) return part;
    const credentials = credentialsOf(source).map((ref) => this.#objects.versionOf(ref));
    return { ...part, failing: [wholeSpecOf(source), ...credentials].join(' ') };
  }

  /** Only files are shared. A failure names its source, and may be due to that source's login. */
  #shared(source: ObjectRef, resolved: Resolved<Artifact>): Resolved<Artifact> {
    const key = `${resolved.address} ${resolved.edition}`;
    const own = (): Promise<unknown> => remember(this.#artifacts, `${key} ${objectId(source)}`, resolved.open);
    return { ...resolved, open: () => remember(this.#artifacts, key, own).catch(own) as Promise<Artifact> };
  }

  async #fetched(source: KubeObject, depth: number): Promise<Resolved<Artifact>> {
    const included = await Promise.all(
      listAt(source, 'spec', 'include').map(async (include) => {
        const name = textAt(include, 'repository', 'name') ?? '';
        const resolved = await this.resolve(sourceAt({ kind: 'GitRepository', name }, source), depth + 1);
        const [from, to] = [textAt(include, 'fromPath') ?? '', textAt(include, 'toPath') || name];
        return { resolved, mount: [pathWithin(to), mountOf(resolved, pathWithin(from))] as const };
      }),
    );
    const open = async (): Promise<Artifact> => {
      checkUnderstood(source);
      const files = treeOf(
        await this.#sources.open(source, this.#objects.find),
        `The ref of ${describeObject(source)}`,
      );
      const submodule = (path: string, commit: string): Mount => ({
        id: commit,
        open: async () => {
          const inner = submoduleSource(source, String(await readFile(files, '.gitmodules')), path, commit);
          const opened = inner && depth < maxDepth && (await attempt((await this.#fetched(inner, depth + 1)).open));
          // The ignore rules are applied once, to the whole checkout.
          return opened instanceof Artifact ? { tree: opened.checkout, path: '' } : undefined;
        },
      });
      // A source that lacks a folder of its sparse checkout fails only until somebody commits that folder.
      return new Artifact(
        files,
        source,
        { includes: new Map(included.map(({ mount }) => mount)), submodule },
        this.#parsed,
      );
    };
    const parts = [
      await this.fetchedThrough(source, this.#sources.editionOf(source)),
      ...included.map(({ resolved }) => resolved),
    ];
    return this.#shared(source, derived('', parts, open));
  }

  async #external(ref: ObjectRef, depth: number): Promise<Resolved<Artifact>> {
    const { name, namespace } = ref.metadata;
    const generators = generatorsOf(ref, await this.#objects.list(artifactGenerators));
    if (generators.length === 0) return this.#foreign(ref, depth);
    const inputs = await Promise.all(
      generators.map(async (generator) => {
        const sources = listAt(generator, 'spec', 'sources').map(
          async (each) => [textAt(each, 'alias'), await this.resolve(sourceAt(each, generator), depth + 1)] as const,
        );
        return { generator, sources: new Map(await Promise.all(sources)) };
      }),
    );
    const open = async (): Promise<Artifact> => {
      for (const { generator, sources } of inputs) {
        checkUnderstood(generator);
        const openAlias = (alias: string): Promise<Tree> =>
          sources.get(alias)?.open() ??
          Promise.reject(new Unrendered('invalid', `${describeObject(generator)} has no source named ${alias}`));
        const files = await generate(generator, name, openAlias);
        if (files) return new Artifact(files, { ...ref, metadata: { name, namespace } }, undefined, this.#parsed);
      }
      throw new Unrendered('waiting', `${describeObject(ref)} is not generated`);
    };
    const parts = inputs.flatMap(({ generator, sources }) => [partOf(generator), ...sources.values()]);
    return derived(name, parts, open);
  }

  /** Another controller makes the artifact. It may change with that controller's object, or any source named in it. */
  async #foreign(ref: ObjectRef, depth: number): Promise<Resolved<Artifact>> {
    const artifact = await this.#objects.find(ref);
    if (!artifact) return absent(ref);
    if (isUnreadable(artifact)) return this.hidden(ref);
    const maker = valueAt(artifact, 'spec', 'sourceRef');
    const makerRef = { ...sourceAt(maker, artifact), apiVersion: textAt(maker, 'apiVersion') ?? 'v1' };
    const live = maker ? await this.#objects.find(makerRef) : undefined;
    if (live && isUnreadable(live)) return this.hidden(makerRef);
    if (makerRef.kind === artifactGenerators.kind) return absent(ref);
    const named = referencesIn(live?.spec).map((each) => this.resolve(sourceAt(each, live ?? artifact), depth + 1));
    const parts = [partOf(artifact, this.#objects.versionOf(makerRef)), ...(await Promise.all(named))];
    return unfollowed(parts, `${describeObject(ref)} is made by a controller that is not modelled`);
  }
}

function unfollowed(parts: readonly Omit<Resolved<unknown>, 'open'>[], reason: string): Resolved<Artifact> {
  return derived(reason, parts, () => Promise.reject(new Unrendered('unknown', reason)));
}

function mountOf({ address, edition, open }: Resolved<Artifact>, path: string): Mount {
  return {
    id: `${address} ${edition} ${path}`,
    async open() {
      const tree = await attempt(open);
      return tree instanceof Artifact ? { tree, path } : undefined;
    },
  };
}

function referencesIn(value: unknown): unknown[] {
  if (modelledKinds.includes(textAt(value, 'kind') ?? '') && textAt(value, 'name')) return [value];
  return isRecord(value) || Array.isArray(value) ? Object.values(value).flatMap(referencesIn) : [];
}
