import { isAtLeast, isNewer, newest } from '../../spec/flux.js';
import type { InstallSpec } from '../../spec/install.js';
import type { Explanation } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { firstLines, firstNames } from '../../support/wording.js';
import { hasFeatureGate } from '../model/controller-flags.js';
import type { Facts, Probe } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal, unlessForced, warning } from '../model/finding.js';
import { runningVersion } from '../model/parts.js';

const maxListed = 20;

/** Checks for known breaking changes in the wanted Flux release. */
export function* guardUpgrade(
  { spec: { install: spec }, version, install, live }: Facts,
  { unsetVariables = [] }: Probe,
): Iterable<Finding> {
  const named = unsetVariables.flatMap(({ kustomization, names }) =>
    names ? `${describeObject(kustomization)}: ${firstNames(names, 10)}` : [],
  );
  if (named.length > 0) {
    yield unlessForced(spec, {
      summary: `With Flux ${version}, variables that have no value would fail these Kustomizations`,
      detail: firstLines(named, maxListed),
      remedy: `Give each a value, or a default as in \${name:=}, or escape it as $\${name}. With \`force\`, they fail until you have.`,
    });
  }
  const unread = unsetVariables.flatMap(({ kustomization, names }) => (names ? [] : describeObject(kustomization)));
  if (unread.length > 0) {
    const summary = `With Flux ${version}, a variable that has no value fails its Kustomization, and these could not be checked`;
    yield warning({ summary, detail: firstLines(unread, maxListed) });
  }

  const gated = install.controllers.filter((each) => hasFeatureGate(each, 'ObjectLevelWorkloadIdentity'));
  if (gated.length > 0 && isAtLeast(version, 'v2.10') && !isAtLeast(runningVersion(live.controllers), 'v2.10')) {
    yield unlessForced(spec, {
      summary: `Flux ${version} has retired the feature gate ObjectLevelWorkloadIdentity`,
      detail: `${firstNames(gated.map(describeObject), 7)} would still get it, and a controller may not start with a gate that it does not know.`,
      remedy: 'Remove it from your patches in the same change. The feature is now always on.',
    });
  }
}

/** The oldest Kubernetes 1.x that Flux supports from each release on, newest first, as `flux check` has them. */
const minimums: readonly (readonly [flux: string, kubernetesMinor: number])[] = [
  ['v2.10.0', 35],
  ['v2.8.0', 33],
  ['v2.7.0', 32],
  ['v2.6.0', 31],
  ['v2.5.0', 30],
  ['v2.3.0', 28],
  ['v2.2.0', 26],
  ['v2.1.0', 25],
  ['v2.0.0', 24],
];

/** Only a step to a more demanding release is refused. A repair or a patch release must not be held up. */
export function* guardKubernetes(
  spec: InstallSpec,
  { version, versionInGit }: Pick<Facts, 'version' | 'versionInGit'>,
  controllers: readonly KubeObject[],
  kubernetesVersion: string | undefined,
): Iterable<Finding> {
  const running = runningVersion(controllers);
  const shortfall = version === running ? undefined : explainOldKubernetes(kubernetesVersion ?? '', version);
  if (!shortfall) return;
  const asksForMore = leastKubernetes(version) > leastKubernetes(newest([running, versionInGit]) ?? '');
  const remedy = `${shortfall.remedy} To go on regardless, set \`allowUnsupportedKubernetes\`.`;
  yield asksForMore && !spec.allowUnsupportedKubernetes ? refusal({ ...shortfall, remedy }) : warning(shortfall);
}

/** Why a cluster is too old for a Flux release, if it is. A version that cannot be read passes. */
export function explainOldKubernetes(kubernetesVersion: string, fluxVersion: string): Explanation | undefined {
  const minor = Number(/^v1\.(\d+)/.exec(kubernetesVersion)?.[1] ?? Number.NaN);
  const needed = leastKubernetes(fluxVersion);
  if (!(minor < needed)) return undefined;
  const tooNew = minimums.findLast(([, least]) => least > minor)?.[0];
  const older = minimums.some(([, least]) => least <= minor)
    ? `, or set \`version\` to a release before ${tooNew}`
    : '';
  return {
    summary: `Flux ${fluxVersion} needs Kubernetes 1.${needed} or later, and the cluster runs ${kubernetesVersion}`,
    remedy: `Upgrade Kubernetes${older}.`,
    field: 'version',
  };
}

function leastKubernetes(fluxVersion: string): number {
  const release = fluxVersion.replace(/-.*/, '');
  return minimums.find(([since]) => since === release || isNewer(release, since))?.[1] ?? 0;
}
