import { FluxstrapError } from '../../../support/errors.js';
import type { Probe } from '../../model/facts.js';
import type { Finding } from '../../model/finding.js';
import { concurrentKeyError, storedSshIn } from '../../model/secret.js';
import type { Plan } from '../../model/step.js';
import { only, stepsOf } from '../../model/step.js';
import type { GitFacts, SshFacts } from '../model/facts.js';
import { gitSecrets, keepsKeyOf } from '../plan/git-secret.js';
import { formerUrl, needsLoginTest } from '../plan/login.js';

/** Refuses a run that would leave the cluster unable to read the repository. */
export function* guardLogin(facts: GitFacts, plan: Plan, probe: Probe): Iterable<Finding> {
  const { spec, ssh } = facts;
  const { url, provider } = spec.git.clusterAccess;
  if (ssh) yield* guardKey(facts, ssh, plan, probe);
  else if (probe.loginError) {
    yield new FluxstrapError('git-login', {
      summary: `The cluster would have no login, and ${url} needs one`,
      detail: provider
        ? 'With `git.cluster.provider`, the cluster gets no login but its own.'
        : '`git.host.token` never reaches the cluster.',
      remedy: 'Set `git.cluster.deployKey`, or `git.cluster.http.password`.',
    });
  }
}

function* guardKey(facts: GitFacts, ssh: SshFacts, plan: Plan, { loginError }: Probe): Iterable<Finding> {
  const { spec, live, canShowKey } = facts;
  const { clusterAccess, deployKey, generatedKey } = spec.git;
  const { url } = clusterAccess;
  const secrets = gitSecrets(facts);
  if (ssh.key instanceof Error) {
    const isCopied = secrets.some(({ ref }) => !keepsKeyOf(ssh, live.find(ref)));
    if (deployKey || isCopied || needsLoginTest(facts)) yield ssh.key;
    return;
  }
  if (ssh.origin === 'generated' && !canShowKey && only('show-key', stepsOf(plan)).length > 0) {
    yield new FluxstrapError('invalid-input', {
      summary: `The cluster has no key for ${url}, and there is nobody to show a new one to`,
      remedy:
        'Set `git.ssh.privateKey` or `git.cluster.deployKey`. To have a key generated, run the CLI in a terminal or with --silent, or give the library onDeployKey.',
    });
  }
  // We generated a key because this Secret had none when the run began. If it has one now, another run stored it.
  const named = secrets.find(({ ref }) => ref.metadata.name === spec.install.secretName)?.ref;
  const found = named && live.find(named);
  const isOtherRunsKey = keepsKeyOf(ssh, found) && storedSshIn(found).identity !== ssh.key.forFlux.identity;
  if (named && ssh.origin === 'generated' && isOtherRunsKey) yield concurrentKeyError(named);

  if (ssh.origin === 'kept' && !deployKey && Object.keys(generatedKey).length > 0) {
    yield { type: 'done', message: 'The cluster keeps its key; to get a new one, remove identity from the Secret' };
  }
  const former = formerUrl(facts);
  if (!loginError || !former) return;
  yield new FluxstrapError('git-login', {
    summary: `The cluster's key, kept from ${former}, cannot read ${url}`,
    detail: loginError.detail,
    remedy: [
      'Add it to the repository as a deploy key, and run again:',
      ssh.key.publicLine,
      'If the host allows a key on one repository only, remove identity from the Secret to get a new one.',
    ].join('\n'),
  });
}
