import { readiness } from '../cluster/readiness.js';
import type { KubeObject } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import type { FluxObjects } from './live-graph.js';
import { LiveGraph } from './live-graph.js';
import { isSuspended } from './objects.js';
import { awaitsHealth, hasSeenSpec } from './progress.js';
import type { Judging, Standing } from './standing.js';
import { lagOf, standingOf } from './standing.js';

/**
 * An object's Ready condition describes the inputs that it last read. It counts only if its whole chain is current: the
 * objects that apply it, its sources, and those that apply its variables and values.
 */

/** How far an object must have come: to know its spec, to have applied its objects, or to be ready. */
export type Stage = 'seen' | 'applied' | 'ready';

type Link = readonly [KubeObject, Stage];

export class Chains {
  readonly graph: LiveGraph;
  readonly #judging: Judging;
  readonly #standings = new Map<KubeObject, Standing>();

  constructor(found: FluxObjects, judging: Judging = {}) {
    this.graph = new LiveGraph(found);
    this.#judging = { revisions: found.revisions, ...judging };
  }

  standingOf(object: KubeObject): Standing {
    return remember(this.#standings, object, () => standingOf(object, this.graph, this.#judging));
  }

  /** The deepest reason why an object has not reached a stage on its current inputs. Undefined if it has. */
  causeOf(object: KubeObject, stage: Stage = 'ready'): Standing | undefined {
    const causes = this.#causes([[object, stage]]);
    // A failure is final only once nothing that could mend it is under way.
    const isLasting = ({ object: failed, state, isFinal }: Standing): boolean =>
      isFinal && (state === 'suspended' || this.#causes([[failed, 'applied']]).every((each) => each.object === failed));
    const [deepest] = causes;
    return causes.find(isLasting) ?? (deepest && { ...deepest, isFinal: false });
  }

  /** What must still happen before it is worth asking an object to reconcile, the deepest first. */
  causesAhead(object: KubeObject): Standing[] {
    const dependencies = this.graph.dependenciesOf(object).filter((each) => !isSuspended(each));
    const links = [...this.#linksOf([object, 'applied']), ...dependencies.map((each): Link => [each, 'ready'])];
    return this.#causes(links).filter((cause) => cause.object !== object);
  }

  /** The links that have not reached their stage, each after all that it needs. */
  #causes(start: readonly Link[]): Standing[] {
    const visited: Record<Stage, Set<KubeObject>> = { seen: new Set(), applied: new Set(), ready: new Set() };
    const causes: Standing[] = [];
    const visit = (link: Link): void => {
      const [object, stage] = link;
      if (visited[stage].has(object)) return;
      visited[stage].add(object);
      for (const needed of this.#linksOf(link)) visit(needed);
      if (!this.#hasReached(link)) causes.push(this.standingOf(object));
    };
    for (const link of start) visit(link);
    return causes;
  }

  #hasReached([object, stage]: Link): boolean {
    if (stage === 'seen') return hasSeenSpec(object);
    if (this.standingOf(object).state === 'ready') return true;
    const isCurrent = this.#judging.isUpToDate?.(object) !== false && !lagOf(object, this.graph, this.#judging);
    return stage === 'applied' && isCurrent && awaitsHealth(object);
  }

  #linksOf([object, stage]: Link): Link[] {
    const { graph } = this;
    const at = (wanted: Stage, objects: readonly (KubeObject | undefined)[]): Link[] =>
      objects.flatMap((each) => (each ? [[each, wanted] as const] : []));
    const parent = graph.parentOf(object);
    // A root applies its own source, but the source comes first.
    const applier = parent && graph.sourcesOf(parent).includes(object) ? [] : at('applied', [parent]);
    if (stage === 'seen') return applier;
    const { reason, message } = readiness(object);
    const isAwaited = ({ metadata }: KubeObject): boolean =>
      reason === 'DependencyNotReady' && message.includes(`'${metadata.namespace}/${metadata.name}'`);
    const checked = stage === 'ready' && awaitsHealth(object) ? graph.checkedBy(object) : [];
    return [
      ...applier,
      ...at('seen', [graph.makerOf(object)]),
      ...at('ready', graph.sourcesOf(object)),
      ...at('applied', graph.writersOf(object)),
      ...at('ready', graph.dependenciesOf(object).filter(isAwaited)),
      // Flux's health checks pass over a suspended object that was ready.
      ...at(
        'ready',
        checked.filter((each) => !isSuspended(each)),
      ),
    ];
  }
}
