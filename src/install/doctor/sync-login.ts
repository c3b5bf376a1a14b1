import { unlessForbidden } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import { readiness } from '../../cluster/readiness.js';
import { failsToLogIn } from '../../flux/failures.js';
import { isSuspended, sourceOf } from '../../flux/objects.js';
import type { Fetcher } from '../../flux/source/fetch.js';
import { tryCredentials } from '../../flux/source/fetch.js';
import { secretRefOf } from '../../flux/source/origin.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { withoutLogins } from '../../support/logins.js';
import { findSyncingKustomization } from '../model/roots.js';
import { getServed, readInstance } from '../observe/cluster.js';
import type { Checkup } from './checkup.js';

interface Verdict {
  readonly result: 'pass' | 'skip';
  readonly summary: string;
}

const forbidden: Verdict = { result: 'skip', summary: "Not checked, since the user may not read Flux's objects" };

/** Checks the login that the running Flux fetches with, which need not be the one in the options. */
export async function checkSyncLogin(
  checkup: Checkup,
  cluster: ClusterReader,
  namespace: string,
  fetcher: Fetcher,
): Promise<void> {
  const verdict = await checkup.attempt("Trying the cluster's own login", async (): Promise<Verdict> => {
    const instance = await unlessForbidden(readInstance(cluster, namespace));
    if (!instance) return forbidden;
    const root = findSyncingKustomization(instance);
    const judge = async (): Promise<Verdict> => {
      const source = root && (await getServed(cluster, sourceOf(root)));
      return source
        ? judgeLogin(cluster, source, fetcher)
        : { result: 'skip', summary: 'The cluster syncs nothing yet' };
    };
    return (await unlessForbidden(judge())) ?? forbidden;
  });
  if (verdict instanceof FluxstrapError) checkup.fail('sync-login', verdict);
  else checkup[verdict.result]('sync-login', verdict.summary);
}

/** The source's status may be an interval old, so it counts only if this machine cannot try the login. */
async function judgeLogin(cluster: ClusterReader, source: KubeObject, fetcher: Fetcher): Promise<Verdict> {
  const name = describeObject(source);
  const tried = await unlessForbidden(tryStoredLogin(cluster, source, fetcher));
  if (tried === 'works') return { result: 'pass', summary: `The server accepts the login of ${name}` };
  if (tried) throw loginError(source, [tried.summary, tried.detail].filter(Boolean).join('\n'));
  const { state, message } = readiness(source);
  if (failsToLogIn(source)) throw loginError(source, message);
  return state === 'ready' && !isSuspended(source)
    ? { result: 'pass', summary: `${name} is ready; its login cannot be tried from here` }
    : { result: 'skip', summary: `${name} is not fetching, and its login cannot be tried from here` };
}

async function tryStoredLogin(
  cluster: ClusterReader,
  source: KubeObject,
  fetcher: Fetcher,
): ReturnType<typeof tryCredentials> {
  const secret = secretRefOf(source);
  if (secret && !(await cluster.get(secret))) throw loginError(source, `${describeObject(secret)} does not exist.`);
  return tryCredentials(fetcher, source, (ref) => cluster.get(ref));
}

function loginError(source: KubeObject, detail: string): FluxstrapError {
  const secret = secretRefOf(source);
  return new FluxstrapError(source.kind === 'OCIRepository' ? 'registry-login' : 'git-login', {
    summary: `${describeObject(source)} cannot log in${secret ? ` with ${describeObject(secret)}` : ''}`,
    detail: withoutLogins(detail),
    remedy: 'Run the bootstrap or the install with a login that works, or give this one access again at the server.',
  });
}
