import { conditionOf, readiness } from '../cluster/readiness.js';
import type { KubeObject } from '../support/kube-object.js';
import { artifactGenerators, helmReleases, isKind, isSource, kustomizations } from './objects.js';

/** Flux retries most failures for ever, and marks only a few as Stalled. These are the others that need new inputs. */

/** By the reason of the Ready condition, the messages that count. */
const ofKustomizations: Readonly<Record<string, RegExp>> = {
  BuildFailed: /./,
  ArtifactFailed: /kustomization path not found/,
  ReconciliationFailed: /dry-run failed \((Invalid|BadRequest)\)|failed to create typed patch object/,
};
const ofReleases: Readonly<Record<string, RegExp>> = {
  ValuesError: /error converting YAML|error unmarshaling JSON/,
  ArtifactFailed: /chart illegally contains|Chart\.yaml file is missing|cannot load (Chart|values)\.yaml|validation: /,
};
const ofGenerators: Readonly<Record<string, RegExp>> = {
  BuildFailed: /no files match pattern|does not exist|no such file|invalid (copy|exclude|glob)/,
};

const missingRef =
  /couldn't find remote ref|reference not found|unable to resolve (tag|commit)|no match found for semver|MANIFEST_UNKNOWN/;
const missingInclude = /failed to copy .* include .*no such file/;
const badSignature = /^(VerificationError|ChartVerificationError|Invalid\w+Signature)$/;
const refusedLogin =
  /authentication (required|failed)|authorization failed|unable to authenticate|unauthorized|\bDENIED\b/i;

/** A build or a verification also fails when a server is down, or a Secret has yet to be created. */
const passing =
  /substitute from|decrypt|secrets? .*not found|dial tcp|timeout|timed out|deadline exceeded|connection re|\bEOF\b|status code:? (429|5\d\d)|TOOMANYREQUESTS|git (fetch|clone)|webhook/i;

/** Whether a live Flux object has failed in a way that a retry with the same inputs cannot mend. */
export function failsForGood(object: KubeObject): boolean {
  if (isStalled(object)) return true;
  const { state, reason, message } = readiness(object);
  if (state !== 'failed' || passing.test(message)) return false;
  if (isKind(object, kustomizations)) return ofKustomizations[reason]?.test(message) ?? false;
  if (isKind(object, helmReleases)) return ofReleases[reason]?.test(message) ?? false;
  if (isKind(object, artifactGenerators)) return ofGenerators[reason]?.test(message) ?? false;
  if (!isSource(object)) return false;
  return badSignature.test(reason) || missingRef.test(message) || missingInclude.test(message);
}

/** Whether a source's last fetch failed on its login. */
export function failsToLogIn(source: KubeObject): boolean {
  const failure = conditionOf(source, 'FetchFailed');
  return (
    failure?.status === 'True' && (failure.reason === 'AuthenticationFailed' || refusedLogin.test(failure.message))
  );
}

/** Whether its controller has given up on its current spec. */
export function isStalled(object: KubeObject): boolean {
  const stalled = conditionOf(object, 'Stalled');
  const { generation } = object.metadata;
  return stalled?.status === 'True' && (stalled.observedGeneration ?? generation) === generation;
}
