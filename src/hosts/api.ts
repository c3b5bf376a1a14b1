import type { IncomingHttpHeaders } from 'node:http';
import type { Operation } from '../support/operation.js';
import { createRetry, type Outcome } from '../support/retry.js';
import { type Answer, openExchange, type Request } from './exchange.js';
import { type Action, hostError, refusalStatus } from './failures.js';
import type { HostAccess } from './project.js';

type Query = Readonly<Record<string, string>>;

export interface Creation<T> {
  readonly path: string;
  readonly body: object;
  readonly read: (created: unknown) => T;
  /** Finds what an earlier attempt, or somebody else, has already created. */
  readonly existing: () => Promise<T | undefined>;
}

/** A host's JSON API, with retries. Paths start with a slash, and are already encoded. */
export interface Api {
  /** For requests that may be repeated. */
  send(action: Action, method: string, path: string, body?: object): Promise<unknown>;
  /** Undefined for a 404. */
  find(action: Action, path: string): Promise<unknown>;
  /** Every page. */
  list(action: Action, path: string, query?: Query): Promise<unknown[]>;
  /** Creates a thing once, even if a reply is lost. */
  create<T>(action: Action, creation: Creation<T>): Promise<T>;
  /** Hosts also answer 404 when access is denied, so a 404 counts as success only if `isGone` confirms it. */
  remove(action: Action, path: string, isGone: () => Promise<boolean>): Promise<void>;
  /** Throws if a reply lacks something that it must have. */
  expect<T>(action: Action, value: T | undefined): T;
}

const maxPages = 200;
/** The three hosts differ on how to say "it already exists". */
const conflicts = [400, 409, 422];

/** `host` is the host's name in messages. */
export function openApi(access: HostAccess, host: string, operation: Operation): Api {
  const exchange = openExchange(access, host, operation);
  const retry = createRetry(operation);
  const repeat = <T>(attempt: () => Promise<Outcome<T>>): Promise<T> => retry(operation.signal, attempt);
  const ask = (action: Action, request: Request): Promise<Answer> => repeat(() => exchange(action, request));

  function expect<T>(action: Action, value: T | undefined): T {
    if (value !== undefined) return value;
    throw hostError(host, action, 'The reply is not what this API sends.', 'Check `git.host.apiUrl`.');
  }

  return {
    expect,
    send: async (action, method, path, body) => (await ask(action, { method, path, body })).data,
    find: (action, path) =>
      repeat(async () => {
        const outcome = await exchange(action, { method: 'GET', path });
        if ('value' in outcome) return { value: outcome.value.data };
        return refusalStatus(outcome) === 404 ? { value: undefined } : outcome;
      }),
    async list(action, path, query) {
      const items: unknown[] = [];
      // Pages are asked for by number: behind a proxy, a Link header may name another origin.
      for (let page = 1; page <= maxPages; page++) {
        const search = new URLSearchParams({ ...query, per_page: '100', limit: '100', page: String(page) });
        const { data, headers } = await ask(action, { method: 'GET', path: `${path}?${search}` });
        const more: unknown[] = expect(action, Array.isArray(data) ? data : undefined);
        items.push(...more);
        if (more.length === 0 || !hasNextPage(headers, items.length)) return items;
      }
      throw hostError(host, action, `The list is longer than ${maxPages} pages.`);
    },
    create<T>(action: Action, { path, body, read, existing }: Creation<T>): Promise<T> {
      let wasSent = false;
      return repeat(async (): Promise<Outcome<T>> => {
        const earlier = wasSent ? await existing() : undefined;
        if (earlier !== undefined) return { value: earlier };
        wasSent = true;
        const outcome = await exchange(action, { method: 'POST', path, body });
        if ('value' in outcome) return { value: read(outcome.value.data) };
        const rival = conflicts.includes(refusalStatus(outcome) ?? 0) ? await existing() : undefined;
        return rival === undefined ? outcome : { value: rival };
      });
    },
    remove: (action, path, isGone) =>
      repeat(async () => {
        const outcome = await exchange(action, { method: 'DELETE', path });
        return 'value' in outcome || (refusalStatus(outcome) === 404 && (await isGone()))
          ? { value: undefined }
          : outcome;
      }),
  };
}

function hasNextPage(headers: IncomingHttpHeaders, seen: number): boolean {
  return (
    /\brel="?next\b/.test(String(headers.link)) ||
    Boolean(headers['x-next-page']) ||
    Number(headers['x-total-count']) > seen
  );
}
