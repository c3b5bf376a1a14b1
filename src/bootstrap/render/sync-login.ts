import { versionOfComponents } from '../../manifests/recover.js';
import type { SyncOptions } from '../../manifests/sync.js';
import { isNewer } from '../../spec/flux.js';
import { problem, problemsAmong, refuseProblems } from '../../spec/problems.js';
import type { Spec } from '../../spec/spec.js';

/** The first release whose GitRepository takes each provider. */
const providerSince = { generic: 'v2.4.0', azure: 'v2.4.0', github: 'v2.5.0', aws: 'v2.9.0' };
const appOwnerSince = 'v2.8.0';

/** How gotk-sync.yaml names the cluster's login. It refuses one that the Flux in `components` cannot use. */
export function syncLogin({ git, install }: Spec, components: string): Pick<SyncOptions, 'provider' | 'secretName'> {
  const { provider, usesSecret, login } = git.clusterAccess;
  const version = versionOfComponents(components) ?? '';
  const field = login.kind === 'github-app' ? 'git.cluster.githubApp' : 'git.cluster.provider';
  const findings = [
    provider &&
      isNewer(providerSince[provider], version) &&
      problem(field, `needs Flux ${providerSince[provider]} for ${provider}, and this is ${version}`, 'Set `version`.'),
    login.kind === 'github-app' &&
      login.installationId === undefined &&
      isNewer(appOwnerSince, version) &&
      problem(field, `needs the App's installation ID with Flux ${version}`, 'Set it, or a later `version`.'),
  ];
  refuseProblems(problemsAmong(findings));
  return { provider, secretName: usesSecret ? install.secretName : undefined };
}
