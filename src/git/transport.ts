import type { IdleTimeout } from '../support/program.js';
import type { FaultKind } from './classify.js';

export type Direction = 'read' | 'write';
export type GitConfig = Readonly<Record<string, string>>;

/** What a failed command tells about the server, with every secret removed. */
export interface Answer {
  /** The output of Git and the server. */
  readonly text: string;
  /** The last HTTP status, if it was not a success. */
  readonly status?: number | undefined;
  /** How long the server asked us to wait, in milliseconds. */
  readonly retryAfter?: number | undefined;
  /** Where the server sent us instead. */
  readonly location?: string | undefined;
  /** Set when the transport knows the kind of fault better than Git's output shows. */
  readonly kind?: FaultKind | undefined;
  /** What to do about a host key that is not trusted. */
  readonly remedy?: string | undefined;
}

/** How Git reaches one remote and logs in there. */
export interface Transport {
  readonly env: NodeJS.ProcessEnv;
  /** Private files, by name, that are kept in a command's working folder for as long as it runs. */
  readonly files?: Readonly<Record<string, string>>;
  /** For the stalls that Git and its helpers do not notice themselves. */
  readonly idleTimeout?: IdleTimeout | undefined;
  /** Describes the credential in messages: `the user "git" with a password`. */
  readonly credential: string;
  /** Passed through the environment, so it may hold secrets. */
  configFor(url: string): GitConfig;
  answerIn(output: string): Answer;
  /** What to check when the server denies access. */
  loginAdvice(access: Direction): string;
}

/** An empty file in the folder in which git and ssh run. Some of their builds for Windows refuse the null device. */
export const emptyConfigFile = 'empty-config';
