import type { Converged } from '../../bootstrap/converge.js';
import { type Engine, withEngine } from '../../bootstrap/engine.js';
import { namespaceRef } from '../../bootstrap/model/flux-objects.js';
import { type Cluster, connect } from '../../cluster/client.js';
import { loadLoginKey } from '../../git/ssh/keys.js';
import { openHost } from '../../hosts/host.js';
import type { HostedRepository } from '../../hosts/repositories.js';
import { checkedUrl, formatGitUrl, parseGitUrl } from '../../spec/git-url.js';
import { credentialTitle, resolveSpec, type Spec } from '../../spec/spec.js';
import { type Operation, type RunControls, runOperation } from '../../support/operation.js';
import type { DryRun, Ending } from '../commands/bootstrap-command.js';
import { setOption } from '../flags/options.js';
import { findDeployToken, givenKeyChanges, withDeployToken } from './login.js';
import { accessChanges, checkRepository, createRepository, type HostChange, type Setting } from './repository.js';
import type { HostedRequest } from './request.js';

interface Parts {
  readonly setting: Setting;
  readonly spec: Spec;
  readonly cluster: Cluster;
  readonly engine: Engine;
  readonly timeLeft: () => RunControls;
  /** The public half of --private-key-file. */
  readonly givenKey: string | undefined;
}

/** Stands in a dry run for the token that the host would make. It is sent nowhere, and shown masked. */
const unmadeToken = { username: 'new-deploy-token', password: 'new-deploy-token' };

/** Sets the repository up, once everything that can be checked without it has passed, and then converges. */
export function runHosted(request: HostedRequest, controls: RunControls): Promise<Ending> {
  const spec = resolveSpec(request.options);
  return withEngine((engine) =>
    runOperation(controls, (operation) => run(request, spec, { engine, controls, operation })),
  );
}

async function run(
  request: HostedRequest,
  spec: Spec,
  { engine, controls, operation }: { engine: Engine; controls: RunControls; operation: Operation },
): Promise<Ending> {
  const { report, deadline = Infinity } = operation;
  const timeLeft = (): RunControls => ({
    ...controls,
    timeout: Math.max(1, Math.ceil((deadline - Date.now()) / 1000)) * 1000,
  });
  const { host: place, clusterAccess } = spec.git;
  if (place?.login.kind !== 'token') throw new TypeError('The options name no host');
  const { login } = clusterAccess;
  const givenKey = login.kind === 'ssh' && login.key ? await loadLoginKey(login.key) : undefined;

  report({ type: 'step', message: 'Reaching the cluster' });
  const cluster = await connect(spec.kubernetes, operation);
  await cluster.get(namespaceRef(spec.install.namespace), { metadataOnly: true });

  report({ type: 'step', message: `Looking for ${place.repository} on ${request.kind.name}` });
  const host = openHost({ ...place, token: place.login.token }, operation);
  const setting = { request, host, name: place.repository, report };
  const found = await host.repository();
  await checkRepository(setting, found);
  const parts = { setting, spec, cluster, engine, timeLeft, givenKey: givenKey?.publicLine };
  return request.flags['dry-run'] ? foresee(parts, found) : carryOut(parts, found);
}

async function carryOut(parts: Parts, found: HostedRepository | undefined): Promise<Converged> {
  const { setting, spec, cluster, engine, timeLeft } = parts;
  // A release that cannot be had must not leave an empty repository behind.
  if (!found) await engine.preview(spec, timeLeft(), {});
  const repository = found ?? (await createRepository(setting));
  const changes = await hostChanges(parts, repository);
  for (const { make, done } of changes) {
    await make();
    setting.report({ type: 'done', message: done });
  }
  const converge = (deployToken?: object): Promise<Converged> =>
    engine.converge(finalSpec(parts, repository, deployToken), timeLeft());
  const { result, changed } = setting.request.flags['deploy-token-auth']
    ? await withDeployToken(setting, spec, cluster, converge)
    : { result: await converge(), changed: false };
  return { ...result, applied: [...result.applied, ...namesOf(parts, !found, changes, changed)] };
}

async function foresee(parts: Parts, found: HostedRepository | undefined): Promise<DryRun> {
  const { setting, spec, cluster, engine, timeLeft } = parts;
  const changes = await hostChanges(parts, found);
  const usesToken = setting.request.flags['deploy-token-auth'];
  const token = usesToken ? await findDeployToken(found && setting.host, spec, cluster) : undefined;
  const final = finalSpec(parts, found, token && (token.kept ?? unmadeToken));
  const review = await (found ? engine.review(final, timeLeft()) : engine.reviewNew(final, timeLeft()));
  const storesToken = review.contents.changes.some(({ action }) => action === 'write');
  const changesToken = token !== undefined && (token.kept ? token.stale.length > 0 : storesToken);
  const newKey = !found && spec.git.deployKey ? [`Deploy key ${credentialTitle(spec)}`] : [];
  const objects = [...review.objects, ...newKey, ...namesOf(parts, !found, changes, changesToken)];
  return { ...review, objects, install: spec.install };
}

async function hostChanges(
  { setting, spec, givenKey }: Parts,
  repository: HostedRepository | undefined,
): Promise<HostChange[]> {
  const access = await accessChanges(setting, repository);
  if (!givenKey) return access;
  return [...access, ...givenKeyChanges(setting, spec, givenKey, repository ? await setting.host.deployKeys() : [])];
}

function namesOf({ setting, spec }: Parts, isNew: boolean, changes: readonly HostChange[], token: boolean): string[] {
  return [
    ...(isNew ? [`Repository ${setting.name}`] : []),
    ...changes.map(({ name }) => name),
    ...(token ? [`Deploy token ${credentialTitle(spec)}`] : []),
  ];
}

/** With what only the host could tell. */
function finalSpec({ setting: { request }, spec }: Parts, repository?: HostedRepository, deployToken?: object): Spec {
  if (repository && spec.git.clusterAccess.login.kind === 'ssh') {
    setOption(request.options, 'git.cluster.url', clusterUrl(request, spec, repository));
  }
  setOption(request.options, 'git.cluster.http', deployToken);
  return resolveSpec(request.options);
}

/** The host knows its SSH user, name and port. The path is spelled as flux spells it, so that a takeover changes nothing. */
function clusterUrl({ flags }: HostedRequest, spec: Spec, { sshUrl = '' }: HostedRepository): string {
  const guess = checkedUrl(spec.git.clusterAccess.url);
  const told = parseGitUrl(sshUrl) ?? guess;
  const { host, port } = flags['ssh-hostname'] ? guess : told;
  return formatGitUrl({ ...guess, username: told.username, host, port });
}
