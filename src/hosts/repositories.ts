import { type Visibility, visibilities } from '../spec/hosting.js';
import { numberAt, textAt, valueAt } from '../support/data.js';
import { type Project, route } from './project.js';

export interface HostedRepository {
  readonly visibility: Visibility;
  /** As the host spells it, which may be scp-style. Undefined where SSH is turned off. */
  readonly sshUrl: string | undefined;
}

export interface NewRepository {
  /** Whether the owner is the token's own user, and not an organisation or a group. */
  readonly personal: boolean;
  /** Only GitLab takes `internal`. */
  readonly visibility: Visibility;
}

export interface Repositories {
  /** Undefined if it does not exist, or the token may not see it. */
  repository(): Promise<HostedRepository | undefined>;
  /** The name of the token's user. */
  user(): Promise<string>;
  /** Whether the owner is an organisation or a group that the token can see. */
  ownerIsGroup(): Promise<boolean>;
  /** Creates it empty, so that the first branch to be pushed becomes its default. */
  createRepository(settings: NewRepository): Promise<HostedRepository>;
  setVisibility(visibility: Visibility): Promise<void>;
}

export function repositoriesOf({ type, api, owner, name, path, action }: Project): Repositories {
  const isGitlab = type === 'gitlab';
  const [finding, creating] = [action('look up', 'read'), action('create', 'create')];
  const group = isGitlab ? route`/groups/${owner}?with_projects=false` : route`/orgs/${owner}`;
  const setting = (visibility: Visibility): object =>
    isGitlab ? { visibility } : { private: visibility !== 'public' };

  const read = (data: unknown): HostedRepository => {
    api.expect(finding, numberAt(data, 'id'));
    const named = visibilities.find((known) => known === textAt(data, 'visibility'));
    return {
      visibility: named ?? (valueAt(data, 'private') === false ? 'public' : 'private'),
      sshUrl: textAt(data, isGitlab ? 'ssh_url_to_repo' : 'ssh_url') || undefined,
    };
  };
  const repository = async (): Promise<HostedRepository | undefined> => {
    const data = await api.find(finding, path);
    return data === undefined ? undefined : read(data);
  };
  const placement = async (personal: boolean): Promise<{ path: string; fields?: object }> => {
    if (!isGitlab) return { path: personal ? '/user/repos' : `${group}/repos` };
    const id = personal ? undefined : api.expect(creating, numberAt(await api.send(creating, 'GET', group), 'id'));
    return { path: '/projects', fields: { path: name, namespace_id: id } };
  };

  return {
    repository,
    user: async () =>
      api.expect(creating, textAt(await api.send(creating, 'GET', '/user'), isGitlab ? 'username' : 'login')),
    ownerIsGroup: async () => (await api.find(creating, group)) !== undefined,
    async createRepository({ personal, visibility }) {
      const place = await placement(personal);
      const body = { name, ...place.fields, ...setting(visibility) };
      return api.create(creating, { path: place.path, body, read, existing: repository });
    },
    async setVisibility(visibility) {
      const changing = action('change the visibility of', 'administer');
      await api.send(changing, isGitlab ? 'PUT' : 'PATCH', path, setting(visibility));
    },
  };
}
