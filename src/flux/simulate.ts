import type { Kind } from '../cluster/client.js';
import { textAt } from '../support/data.js';
import { sha256 } from '../support/digest.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import type { Controller, Job, Moment } from './controller.js';
import { canonical, checkUnderstood, settingsOf, strangeFieldsOf, wholeSpecOf } from './fields.js';
import { helmController } from './helm/job.js';
import { kustomizeController } from './kustomize/job.js';
import {
  distinctObjects,
  helmReleases,
  isConfig,
  isKind,
  isTerminating,
  kustomizations,
  readyConditionOf,
} from './objects.js';
import { SecretValues, textsOf } from './secrets.js';
import type { ParsedFiles } from './source/artifact.js';
import type { Resolved } from './source/resolve.js';
import { SourceResolver } from './source/resolve.js';
import type { Find, World } from './world.js';
import { isUnreadable } from './world.js';

/** A Kustomization or HelmRelease, with all that it reads. */
export interface Inputs {
  readonly applier: KubeObject;
  readonly source: Omit<Resolved<unknown>, 'open'>;
  /** If this is equal, so are all the inputs. Neither a file nor a Secret is read for it. */
  readonly fingerprint: string;
  /** The same for the inputs other than the source, and more exact, since it reads the ConfigMaps and Secrets. */
  settings(): Promise<string>;
  prepare(): Promise<Job>;
}

/** What the simulations of one comparison share. */
export interface Shared {
  readonly parsed: ParsedFiles;
  readonly secrets: SecretValues;
}

export function controllerOf(applier: ObjectRef): Controller {
  return isKind(applier, helmReleases) ? helmController : kustomizeController;
}

/** A world, as it changes while Flux applies objects to it. */
export class Simulation implements Moment {
  readonly world: World;
  readonly sources: SourceResolver;
  readonly secrets: SecretValues;
  /** By id. Undefined marks an object that has been deleted. */
  readonly #changed = new Map<string, { readonly object: KubeObject | undefined; readonly version: string }>();

  constructor(world: World, { parsed, secrets }: Shared = { parsed: new Map(), secrets: new SecretValues() }) {
    this.world = world;
    this.secrets = secrets;
    this.sources = new SourceResolver(world.sources, this, parsed);
    for (const object of world.deleted ?? []) this.remove(object);
    for (const object of world.applied ?? []) this.apply(object);
  }

  readonly find: Find = async (ref) => {
    const changed = this.#changed.get(objectId(ref));
    return changed ? changed.object : this.world.cluster.get(ref);
  };

  /** The objects of a kind that exist, and are not being deleted. */
  async list(kind: Kind): Promise<KubeObject[]> {
    const applied = [...this.#changed.values()].flatMap(({ object }) => (object && isKind(object, kind) ? object : []));
    const all = distinctObjects([...(await this.world.cluster.list(kind)), ...applied]);
    return all.filter((each) => !isTerminating(each) && this.versionOf(each) !== 'deleted');
  }

  async listAppliers(): Promise<KubeObject[]> {
    return (await Promise.all([this.list(kustomizations), this.list(helmReleases)])).flat();
  }

  versionOf(ref: ObjectRef): string {
    return this.#changed.get(objectId(ref))?.version ?? '';
  }

  async isFailing(ref: ObjectRef): Promise<boolean> {
    const live = await this.world.cluster.get(ref);
    return textAt(live && readyConditionOf(live), 'status') === 'False';
  }

  apply(object: KubeObject): void {
    const version = sha256(canonical(isConfig(object) ? textsOf(object) : (object.spec ?? {})));
    this.#changed.set(objectId(object), { object, version });
  }

  remove(ref: ObjectRef): void {
    this.#changed.set(objectId(ref), { object: undefined, version: 'deleted' });
  }

  /** `sourcesFrom` gives the files as another simulation has them. */
  async inputsOf(applier: KubeObject, sourcesFrom: Moment = this): Promise<Inputs> {
    const controller = controllerOf(applier);
    const configs = controller.configsOf(applier);
    const source = await controller.resolve(applier, sourcesFrom);
    const versions = configs.map((ref) => this.versionOf(ref));
    const { address, edition, isSuspended, failing } = source;
    return {
      applier,
      source,
      fingerprint: sha256(JSON.stringify([wholeSpecOf(applier), versions, address, edition, isSuspended, failing])),
      settings: async () => {
        const found = await Promise.all(configs.map(this.find));
        return settingsOf(applier) + canonical(found.map((each) => each && (isUnreadable(each) || textsOf(each))));
      },
      prepare: async () => {
        const prepared = async (): Promise<Job> => (await source.open())(this);
        // A reference that we cannot read leads nowhere, which must not pass for a source that does not exist.
        const job = await prepared().catch((error: unknown) => {
          checkUnderstood(applier);
          throw error;
        });
        const render: Job['render'] = async (...given) => {
          checkUnderstood(applier);
          return job.render(...given);
        };
        return { ...job, digest: job.digest + strangeFieldsOf(applier), render };
      },
    };
  }
}
