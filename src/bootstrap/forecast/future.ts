import { cleanPath } from '../../spec/repository-path.js';
import { isRecord, listAt, textAt, valueAt } from '../../support/data.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { remember } from '../../support/remember.js';
import { gitRepositories } from '../model/flux-objects.js';
import { followsBranch, isOurRepository } from '../model/origin.js';
import { snapshotFor } from '../observe/facts.js';
import type { GitRead } from '../run.js';
import type { Checkout } from './artifact.js';
import { Artifact } from './artifact.js';

/** The files of a source. Those of another repository or registry can only be told apart by their address. */
export type Delivery =
  | { readonly address: string; readonly artifact?: Artifact }
  /** The source does not exist, or will fail to fetch. Its readers keep what they have. */
  | { readonly nothing: true };

type Find = (ref: ObjectRef) => Promise<KubeObject | undefined>;

/** The fields that decide what a source of any kind delivers. */
const contentFields = [
  'url',
  'ref',
  'ignore',
  'sparseCheckout',
  'recurseSubmodules',
  'include',
  'layerSelector',
  'endpoint',
  'bucketName',
  'prefix',
];

/** The repository and the cluster, with a run's change or without it. */
export class Future {
  readonly #reader: GitRead;
  readonly #branch: Checkout;
  readonly #findLive: Find;
  readonly #changed = new Map<string, KubeObject>();
  readonly #deliveries = new Map<string, Promise<Delivery>>();

  constructor(reader: GitRead, branch: Checkout, findLive: Find) {
    this.#reader = reader;
    this.#branch = branch;
    this.#findLive = findLive;
  }

  /** The objects that differ from the live ones. */
  get changed(): ReadonlyMap<string, KubeObject> {
    return this.#changed;
  }

  set(object: KubeObject): void {
    this.#changed.set(objectId(object), object);
  }

  readonly find: Find = async (ref) => this.#changed.get(objectId(ref)) ?? this.#findLive(ref);

  /** Equal sources give the very same value. */
  async deliveryOf(ref: ObjectRef): Promise<Delivery> {
    const source = await this.find(ref);
    if (!source) return { nothing: true };
    const includes = new Map<string, string>();
    for (const include of listAt(source, 'spec', 'include')) {
      const name = textAt(include, 'repository', 'name') ?? '';
      const included = await this.find({
        ...gitRepositories,
        metadata: { name, namespace: source.metadata.namespace },
      });
      includes.set(
        cleanPath(textAt(include, 'toPath') ?? name),
        `${included && addressOf(included)} ${textAt(include, 'fromPath')}`,
      );
    }
    const address = [addressOf(source), ...includes.values()].join(' ');
    return remember(this.#deliveries, address, async () => {
      if (!isOurRepository(this.#reader.spec.git, source)) return { address };
      const checkout = await this.#checkoutOf(source);
      // One that lacks a folder of its sparse checkout fails only until somebody commits that.
      return checkout ? { address, artifact: new Artifact(checkout, source, includes) } : { nothing: true };
    });
  }

  async #checkoutOf(source: KubeObject): Promise<Checkout | undefined> {
    if (followsBranch(this.#reader.spec.git, source)) return this.#branch;
    const snapshot = await snapshotFor(this.#reader, source);
    return snapshot && { snapshot, edits: new Map(), guesses: this.#branch.guesses };
  }
}

function addressOf(source: KubeObject): string {
  const fields = contentFields.map((field) => valueAt(source, 'spec', field) || undefined);
  // Sorted, because the server and the manifests order keys differently.
  const sorted = (_: string, value: unknown): unknown => (isRecord(value) ? Object.entries(value).sort() : value);
  return JSON.stringify([source.kind, fields], sorted);
}
