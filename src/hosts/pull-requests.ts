import { numberAt, textAt } from '../support/data.js';
import type { Project } from './project.js';

interface Branches {
  readonly head: string;
  readonly base: string;
}

interface Text {
  readonly title: string;
  readonly body: string;
}

export interface PullRequests {
  hasPullRequest(request: Branches): Promise<boolean>;
  /** Opens a pull request, or updates the open one if its text differs. Returns its web URL. */
  openPullRequest(request: Branches & Text): Promise<string>;
  /** False when none is open. */
  closePullRequest(request: Branches): Promise<boolean>;
}

interface Dialect {
  readonly noun: string;
  readonly collection: string;
  readonly keys: { readonly number: string; readonly body: string; readonly url: string };
  readonly editMethod: string;
  readonly closing: object;
  branches(request: Branches): Readonly<Record<string, string>>;
  filter(request: Branches, owner: string): Readonly<Record<string, string>>;
  /** Some hosts ignore the filter, and a fork may have a branch of the same name. */
  matches(data: unknown, request: Branches): boolean;
}

const pulls: Dialect = {
  noun: 'pull request',
  collection: 'pulls',
  keys: { number: 'number', body: 'body', url: 'html_url' },
  editMethod: 'PATCH',
  closing: { state: 'closed' },
  branches: ({ head, base }) => ({ head, base }),
  filter: ({ head, base }, owner) => ({ state: 'open', head: `${owner}:${head}`, base }),
  matches: (data, { head, base }) =>
    textAt(data, 'head', 'ref') === head &&
    textAt(data, 'base', 'ref') === base &&
    numberAt(data, 'head', 'repo', 'id') === numberAt(data, 'base', 'repo', 'id'),
};

const mergeRequests: Dialect = {
  noun: 'merge request',
  collection: 'merge_requests',
  keys: { number: 'iid', body: 'description', url: 'web_url' },
  editMethod: 'PUT',
  closing: { state_event: 'close' },
  branches: ({ head, base }) => ({ source_branch: head, target_branch: base }),
  filter: (request) => ({ state: 'opened', ...mergeRequests.branches(request) }),
  matches: (data, { head, base }) =>
    textAt(data, 'source_branch') === head &&
    textAt(data, 'target_branch') === base &&
    numberAt(data, 'source_project_id') === numberAt(data, 'target_project_id'),
};

/** In bytes, within the limits of all three hosts. */
const longest = { title: 250, body: 60_000 };

export function pullRequestsOf({ type, api, owner, path: project, action }: Project): PullRequests {
  const dialect = type === 'gitlab' ? mergeRequests : pulls;
  const { noun, keys } = dialect;
  const path = `${project}/${dialect.collection}`;
  const listing = action(`list the ${noun}s of`, 'propose');
  const find = async (request: Branches): Promise<unknown> =>
    (await api.list(listing, path, dialect.filter(request, owner))).find((data) => dialect.matches(data, request));
  const edit = (verb: string, data: unknown, change: object): Promise<unknown> => {
    const number = api.expect(listing, numberAt(data, keys.number));
    return api.send(action(`${verb} ${noun} ${number} of`, 'propose'), dialect.editMethod, `${path}/${number}`, change);
  };

  return {
    hasPullRequest: async (request) => (await find(request)) !== undefined,
    async openPullRequest(request) {
      const title = asStored(request.title.replace(/\s+/g, ' '), longest.title);
      // GitLab runs a line that starts with a slash as a command, such as /merge.
      const body = asStored(
        type === 'gitlab' ? request.body.trim().replace(/^\//gm, '\\/') : request.body,
        longest.body,
      );
      const text = { title, [keys.body]: body };
      const open =
        (await find(request)) ??
        (await api.create(action(`open a ${noun} in`, 'propose'), {
          path,
          body: { ...dialect.branches(request), ...text },
          read: (data) => data,
          existing: () => find(request),
        }));
      const differs = Object.entries(text).some(([key, wanted]) => asStored(textAt(open, key) ?? '') !== wanted);
      if (differs) await edit('update', open, text);
      return api.expect(listing, textAt(open, keys.url));
    },
    async closePullRequest(request) {
      const open = await find(request);
      if (open) await edit('close', open, dialect.closing);
      return Boolean(open);
    },
  };
}

/** Hosts trim text and change its line ends, which must not look like a difference on the next run. */
function asStored(text: string, maxBytes = Infinity): string {
  const bytes = Buffer.from(text.replaceAll('\r\n', '\n').trim());
  // A streaming decoder holds back a character that was cut in two.
  return new TextDecoder().decode(bytes.subarray(0, maxBytes), { stream: true }).trim();
}
