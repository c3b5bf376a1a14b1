import { compare } from '../../../flux/compare.js';
import { isAllowed } from '../../../flux/consent.js';
import { hasStrictVariables } from '../../../flux/kustomize/variables.js';
import { liveCluster, programRenderer } from '../../../flux/live.js';
import type { Sources } from '../../../flux/world.js';
import { patternOf } from '../../../spec/object-patterns.js';
import type { Spec } from '../../../spec/spec.js';
import { sha256 } from '../../../support/digest.js';
import { FluxstrapError } from '../../../support/errors.js';
import type { KubeObject } from '../../../support/kube-object.js';
import type { Operation } from '../../../support/operation.js';
import { remember } from '../../../support/remember.js';
import { createSlots } from '../../../support/slots.js';
import { guardDeletions } from '../../guards/deletions.js';
import type { Finding } from '../../model/finding.js';
import { refusal, warning } from '../../model/finding.js';
import { isFluxComponent, runningVersion } from '../../model/parts.js';
import { findRoots } from '../../model/roots.js';
import { readInstance } from '../../observe/cluster.js';
import { readGuard } from '../../observe/guard.js';
import { withoutHolds } from '../../probe/forecast.js';
import { connectUnlessGone } from '../../run/gone-cluster.js';
import type { PlanInputs } from '../../run/method.js';
import type { GitFacts } from '../model/facts.js';

const maxAtOnce = 4;

/** The repository's files without our commit and with it, as the cluster of `spec` reads them. */
export type SourcesFor = (spec: Spec) => Readonly<Record<'before' | 'after', Sources>>;

/** To another cluster on the path, our commit is like anybody's: it arrives with no run to prepare for it. */
export async function probePeers(
  { draft, install }: GitFacts,
  sourcesFor: SourcesFor,
  { prior, peerChecks }: PlanInputs,
  operation: Operation,
): Promise<Finding[]> {
  const withSlot = createSlots(maxAtOnce);
  const renderer = programRenderer(operation);
  const commit = sha256(JSON.stringify([draft.move, [...draft.files]]));
  const check = async (spec: Spec): Promise<Finding[]> => {
    const cluster = await connectUnlessGone(spec, operation);
    if (!cluster) return [];
    const instance = await readInstance(cluster, spec.install.namespace);
    const roots = findRoots(instance);
    const hasStrict = hasStrictVariables(runningVersion(instance.controllers), instance.controllers);
    const dataKinds = (await readGuard(cluster, spec.install.namespace))?.kinds;
    const world = { cluster: withoutHolds(liveCluster(cluster)), roots, hasStrictVariables: hasStrict, dataKinds };
    const { before, after } = sourcesFor(spec);
    const forecast = await compare({ ...world, sources: before }, { ...world, sources: after }, renderer);
    // A cluster that writes the same files has made the same change to its options.
    const isGenerated = (object: KubeObject): boolean => spec.delivery.writesFiles && isFluxComponent(object);
    return [...guardDeletions(forecast, { ...spec.install, root: roots[0], isGenerated })];
  };
  const unchecked = ({ install: { allowPrune } }: Spec, error: unknown): Finding[] => {
    if (!(error instanceof FluxstrapError) || operation.signal.aborted) throw error;
    const explanation = { summary: 'Cannot forecast what this commit deletes', detail: error.message };
    const remedy = `To go on without that, add ${patternOf(install.root)} to that cluster's \`allowPrune\`.`;
    const isAccepted = isAllowed(allowPrune, { object: install.root, holdsData: true });
    return [isAccepted ? warning(explanation) : refusal({ ...explanation, remedy, field: 'allowPrune' })];
  };
  const checks = [...((await prior.peers?.()) ?? [])].map(async ([name, spec]) => {
    const findings = await remember(peerChecks, `${name} ${commit}`, () =>
      withSlot(operation.signal, () => check(spec)).catch((error: unknown) => unchecked(spec, error)),
    );
    return findings.map((finding) => onPeer(name, finding));
  });
  return (await Promise.all(checks)).flat();
}

function onPeer(name: string, finding: Finding): Finding {
  if (!('summary' in finding)) return finding;
  const { detail, remedy, field } = finding;
  const explanation = { summary: `On ${name}, which syncs the same path: ${finding.summary}`, detail, remedy, field };
  return finding instanceof Error ? refusal(explanation) : warning(explanation);
}
