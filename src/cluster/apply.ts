import { setTimeout as sleep } from 'node:timers/promises';
import { textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { describeObject, groupOf, type KubeObject } from '../support/kube-object.js';
import { ApiError } from './api-error.js';
import type { Cluster } from './client.js';
import { isBuiltIn } from './normalize.js';
import { readiness } from './readiness.js';

const stages = ['definitions', 'settings', 'bindings', 'workloads', 'custom', 'webhooks'] as const;
type Stage = (typeof stages)[number];

const kindsByStage: Readonly<Partial<Record<Stage, RegExp>>> = {
  definitions: /^(CustomResourceDefinition|Namespace|ClusterRole)$/,
  settings:
    /Class$|^(ClusterRoleBinding|ResourceQuota|LimitRange|NetworkPolicy|ServiceAccount|Role|ConfigMap|Secret|Service)$/,
  bindings: /^RoleBinding$/,
  webhooks: /WebhookConfiguration$|AdmissionPolicyBinding$/,
};

/** About ten seconds in all: each of several API servers learns of a CRD in its own time. */
const freshKindPauses = [50, 100, 200, 400, 800, ...Array<number>(9).fill(1000)];

/** Applies exactly these objects, stage by stage and in parallel within a stage. It ends with every CRD established. */
export async function applyInStages(
  cluster: Cluster,
  objects: readonly KubeObject[],
  fieldManager?: string,
): Promise<void> {
  const definitions: KubeObject[] = [];
  const apply = async (object: KubeObject): Promise<void> => {
    if (definitions.some((definition) => defines(definition, object)))
      return applyFreshKind(() => cluster.apply(object, { fieldManager }));
    const applied = await cluster.apply(object, { fieldManager });
    if (object.kind === 'CustomResourceDefinition') definitions.push(applied);
  };

  for (const stage of stages) {
    const work = objects.filter((object) => stageOf(object) === stage).map(apply);
    // A controller that starts before its kinds are served exits, and Kubernetes restarts it only after a pause.
    await settleAll(
      stage === 'bindings' ? [...work, ...definitions.map((each) => untilEstablished(cluster, each))] : work,
    );
  }
}

function stageOf(object: KubeObject): Stage {
  if (!isBuiltIn(object)) return 'custom';
  // Kubernetes deletes the token of a service account that does not exist yet.
  if (object.type === 'kubernetes.io/service-account-token') return 'bindings';
  return stages.find((stage) => kindsByStage[stage]?.test(object.kind)) ?? 'workloads';
}

function defines(definition: KubeObject, object: KubeObject): boolean {
  const [group, kind] = [textAt(definition, 'spec', 'group'), textAt(definition, 'spec', 'names', 'kind')];
  return group === groupOf(object) && kind === object.kind;
}

async function untilEstablished(cluster: Cluster, definition: KubeObject): Promise<void> {
  const decide = (live: KubeObject | undefined): true | undefined => {
    const { state, message } = live ? readiness(live) : { state: 'failed', message: 'It was deleted meanwhile.' };
    if (state !== 'failed') return state === 'ready' || undefined;
    throw new FluxstrapError('cluster', {
      summary: `${describeObject(definition)} cannot be established`,
      detail: message,
      remedy: 'Remove whatever conflicts with it or deletes it, then run again.',
    });
  };
  if (!decide(definition)) await cluster.watchObject(definition, decide);
}

/** For a moment after a CRD is established or changed, its kind may be unknown or have its old schema. */
async function applyFreshKind(apply: () => Promise<unknown>): Promise<void> {
  for (const milliseconds of freshKindPauses) {
    try {
      await apply();
      return;
    } catch (error) {
      const mayBeEarly =
        error instanceof ApiError && (error.reason === 'KindNotServed' || /not declared in schema/.test(error.message));
      if (!mayBeEarly) throw error;
    }
    await sleep(milliseconds);
  }
  await apply();
}

async function settleAll(work: readonly Promise<void>[]): Promise<void> {
  const results = await Promise.allSettled(work);
  const errors = [
    ...new Set(results.flatMap((result): unknown[] => (result.status === 'rejected' ? [result.reason] : []))),
  ];
  if (errors.length === 0) return;
  const explained = errors.filter((error) => error instanceof FluxstrapError);
  if (explained.length < errors.length) throw errors.find((error) => !(error instanceof FluxstrapError));

  // The deadline ends every request with the same words, but only some of them know the cause.
  const ended = explained.filter(({ code }) => code === 'timeout' || code === 'interrupted');
  const ending = ended.find(({ detail }) => detail) ?? ended[0];
  const failures = [...(ending ? [ending] : []), ...explained.filter((error) => !ended.includes(error))];
  const [first] = failures;
  if (!first || failures.length === 1) throw first;
  const lines = failures.map(({ summary, detail }) => `- ${[summary, detail].filter(Boolean).join(': ')}`);
  throw new FluxstrapError(
    first.code,
    {
      summary: ending?.summary ?? `${failures.length} objects could not be applied`,
      detail: [...new Set(lines)].join('\n'),
      remedy: [...new Set(failures.map(({ remedy }) => remedy).filter(Boolean))].join('\n'),
    },
    { cause: new AggregateError(failures) },
  );
}
