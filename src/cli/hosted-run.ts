import { type Engine, withEngine } from '../bootstrap/engine.js';
import { namespaceRef } from '../bootstrap/flux-objects.js';
import { connect } from '../cluster/client.js';
import { loadLoginKey } from '../git/ssh/keys.js';
import { openHost } from '../hosts/host.js';
import type { HostedRepository } from '../hosts/repositories.js';
import { urlOf } from '../spec/git-access.js';
import { formatGitUrl, parseGitUrl } from '../spec/git-url.js';
import { resolveSpec, type Spec } from '../spec/spec.js';
import { type Operation, type RunControls, runOperation } from '../support/operation.js';
import { registerGivenKey, withDeployToken } from './hosted-login.js';
import { checkRepository, setUpRepository } from './hosted-repository.js';
import type { HostedRequest } from './hosted-request.js';
import { setOption } from './options.js';

/** Sets the repository up, once everything that can be checked without it has passed, and then converges. */
export function runHosted(request: HostedRequest, controls: RunControls): Promise<void> {
  const spec = resolveSpec(request.options);
  return withEngine((engine) =>
    runOperation(controls, (operation) => run(request, spec, { engine, controls, operation })),
  );
}

async function run(
  request: HostedRequest,
  spec: Spec,
  { engine, controls, operation }: { engine: Engine; controls: RunControls; operation: Operation },
): Promise<void> {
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
  // A release that cannot be had must not leave an empty repository behind.
  if (!found) await engine.preview(spec, timeLeft(), {});

  const repository = await setUpRepository(setting, found);
  if (givenKey) await registerGivenKey(setting, spec, givenKey.publicLine);
  if (login.kind === 'ssh') setOption(request.options, 'git.cluster.url', clusterUrl(request, spec, repository));
  const converge = async (deployToken?: object): Promise<void> => {
    setOption(request.options, 'git.cluster.http', deployToken);
    await engine.converge(resolveSpec(request.options), timeLeft());
  };
  await (request.flags['deploy-token-auth'] ? withDeployToken(setting, spec, cluster, converge) : converge());
}

/** The host knows its SSH user, name and port. The path is spelled as flux spells it, so that a takeover changes nothing. */
function clusterUrl({ flags }: HostedRequest, spec: Spec, { sshUrl = '' }: HostedRepository): string {
  const guess = urlOf(spec.git.clusterAccess.url);
  const told = parseGitUrl(sshUrl) ?? guess;
  const { host, port } = flags['ssh-hostname'] ? guess : told;
  return formatGitUrl({ ...guess, username: told.username, host, port });
}
