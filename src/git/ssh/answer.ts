import type { FaultKind } from '../classify.js';
import type { Answer } from '../transport.js';

/** The first match wins. Lines that a hook may have printed are not matched. */
const sshPatterns: readonly (readonly [RegExp, FaultKind])[] = [
  [/^Host key verification failed|no matching host key type found/m, 'host-key'],
  [/Permission denied \(|Too many authentication failures/, 'denied'],
  [/^Unable to negotiate/m, 'refusal'],
  [/Could not resolve hostname|connect to host|kex_exchange_identification|banner exchange/, 'unreachable'],
  [/Connection closed by UNKNOWN|stdio forwarding failed/, 'unreachable'],
  [
    /Connection (closed|reset|timed out)|closed by remote host|Broken pipe|^Timeout, server|Received disconnect/m,
    'transient',
  ],
];
/**
 * For a server that accepted the login and then closed the connection before Git started. Each host words this
 * differently.
 */
const hostPatterns: readonly (readonly [RegExp, FaultKind])[] = [
  [/try again|temporar|unavailable|internal (server |API )?(error|unreachable)|too many|rate limit/i, 'transient'],
  [/not (be )?found|(does not|doesn't) exist|cannot find|not appear to be a git repository/i, 'no-repository'],
];
const neverBegan = 'fatal: Could not read from remote repository.';
const gitGenericAdvice =
  /^(fatal: Could not read from remote repo|Please make sure you have the correct|and the repository exists).*/gm;

/** Classifies a failure from the output of ssh, the server and Git. */
export function readSshAnswer(output: string): Answer {
  const text = output.replace(gitGenericAdvice, '');
  const own = text.replace(/^remote:.*$/gm, '');
  const kind = sshPatterns.find(([pattern]) => pattern.test(own))?.[1];
  if (kind || !output.includes(neverBegan)) return { text, kind };
  return { text, kind: hostPatterns.find(([pattern]) => pattern.test(text))?.[1] ?? 'denied' };
}
