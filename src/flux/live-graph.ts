import { listAt, textAt, valueAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import { configsReadBy, dependenciesOf, sourcesReadBy } from './graph.js';
import { helmCharts, helmReleases, inventoryOf, isKind, parentRefOf } from './objects.js';

/** Flux's objects at one moment. */
export interface FluxObjects {
  readonly objects: readonly KubeObject[];
  /** The kinds that we may not list. */
  readonly unlisted?: ReadonlySet<string>;
  /** By a source's id, the earlier revisions that count as current too. */
  readonly revisions?: ReadonlyMap<string, ReadonlySet<string>>;
}

/** Finds the neighbours of a live Flux object. */
export class LiveGraph {
  readonly objects: readonly KubeObject[];
  readonly #unlisted: ReadonlySet<string> | undefined;
  readonly #byId: ReadonlyMap<string, KubeObject>;
  readonly #children = new Map<string, KubeObject[]>();
  /** By the id of a ConfigMap or Secret, the object that applies it. */
  readonly #writers = new Map<string, KubeObject>();
  /** By the id of a HelmChart, the HelmRelease that made it. */
  readonly #makers = new Map<string, KubeObject>();

  constructor({ objects, unlisted }: FluxObjects) {
    this.objects = objects;
    this.#unlisted = unlisted;
    this.#byId = new Map(objects.map((object) => [objectId(object), object]));
    for (const object of objects) {
      const parent = this.parentOf(object);
      if (parent) remember(this.#children, objectId(parent), () => []).push(object);
      for (const id of inventoryOf(object)) if (/__(ConfigMap|Secret)$/.test(id)) this.#writers.set(id, object);
      const [chart] = hasChartTemplate(object) ? sourcesReadBy(object) : [];
      if (chart) this.#makers.set(objectId(chart), object);
    }
  }

  find(ref: ObjectRef): KubeObject | undefined {
    return this.#byId.get(objectId(ref));
  }

  /** The Kustomization or HelmRelease that applied it, unless that is itself. */
  parentOf(object: KubeObject): KubeObject | undefined {
    const ref = parentRefOf(object);
    const parent = ref && this.find(ref);
    return parent === object ? undefined : parent;
  }

  childrenOf(object: KubeObject): readonly KubeObject[] {
    return this.#children.get(objectId(object)) ?? [];
  }

  /** The HelmRelease from whose template a HelmChart was made. */
  makerOf(object: KubeObject): KubeObject | undefined {
    return isKind(object, helmCharts) ? this.#makers.get(objectId(object)) : undefined;
  }

  /** The sources that it reads directly. Until a HelmRelease has its HelmChart, that is the chart's source. */
  sourcesOf(object: KubeObject): KubeObject[] {
    const sources = sourcesReadBy(object).flatMap((ref) => this.find(ref) ?? []);
    return hasChartTemplate(object) ? sources.slice(0, 1) : sources;
  }

  /** A source that it names, and that does not exist. */
  missingSourceOf(object: KubeObject): ObjectRef | undefined {
    const named = sourcesReadBy(object).slice(hasChartTemplate(object) ? 1 : 0);
    return named.find((ref) => !this.find(ref) && !this.#unlisted?.has(ref.kind));
  }

  /** The others that apply the ConfigMaps and Secrets which it reads. */
  writersOf(object: KubeObject): KubeObject[] {
    return configsReadBy(object).flatMap((ref) => {
      const writer = this.#writers.get(objectId(ref));
      return writer && writer !== object ? writer : [];
    });
  }

  dependenciesOf(object: KubeObject): KubeObject[] {
    return dependenciesOf(object).flatMap((ref) => this.find(ref) ?? []);
  }

  /** The Flux objects that a Kustomization's health checks wait for. */
  checkedBy(object: KubeObject): readonly KubeObject[] {
    if (valueAt(object, 'spec', 'wait') === true) return this.childrenOf(object);
    return listAt(object, 'spec', 'healthChecks').flatMap((check) => {
      const part = (name: string): string => textAt(check, name) ?? '';
      const metadata = { name: part('name'), namespace: part('namespace') || object.metadata.namespace };
      return this.find({ apiVersion: part('apiVersion'), kind: part('kind'), metadata }) ?? [];
    });
  }

  /** The objects that must act on a change before this object can. */
  needsOf(object: KubeObject): KubeObject[] {
    const parent = this.parentOf(this.makerOf(object) ?? object);
    // A root applies its own source, but the source comes first.
    const applier = parent && !this.sourcesOf(parent).includes(object) ? [parent] : [];
    return [...applier, ...this.sourcesOf(object), ...this.writersOf(object), ...this.dependenciesOf(object)];
  }
}

function hasChartTemplate(object: KubeObject): boolean {
  return isKind(object, helmReleases) && valueAt(object, 'spec', 'chart') !== undefined;
}
