import { numberAt, textAt, valueAt } from '../support/data.js';
import { type Project, route } from './project.js';

export interface DeployKey {
  readonly id: string;
  readonly title: string;
  /** `type base64` */
  readonly key: string;
  readonly readOnly: boolean;
}

export interface DeployKeys {
  deployKeys(): Promise<DeployKey[]>;
  /** A lost reply does not add it twice. */
  addDeployKey(key: Omit<DeployKey, 'id'>): Promise<DeployKey>;
  /** Succeeds if the key does not exist. */
  removeDeployKey(id: string): Promise<void>;
}

export function deployKeysOf({ type, api, path: project, action }: Project): DeployKeys {
  const path = `${project}/${type === 'gitlab' ? 'deploy_keys' : 'keys'}`;
  const listing = action('list the deploy keys of', 'administer');
  const read = (data: unknown): DeployKey => ({
    id: String(api.expect(listing, numberAt(data, 'id'))),
    title: textAt(data, 'title') ?? '',
    key: withoutComment(api.expect(listing, textAt(data, 'key'))),
    readOnly: type === 'gitlab' ? valueAt(data, 'can_push') !== true : valueAt(data, 'read_only') === true,
  });
  const deployKeys = async (): Promise<DeployKey[]> => (await api.list(listing, path)).map(read);

  return {
    deployKeys,
    addDeployKey({ title, key: line, readOnly }) {
      const key = withoutComment(line);
      return api.create(action('add a deploy key to', 'administer'), {
        path,
        body: { title, key, ...(type === 'gitlab' ? { can_push: !readOnly } : { read_only: readOnly }) },
        read,
        existing: async () => (await deployKeys()).find((listed) => listed.key === key && listed.readOnly === readOnly),
      });
    },
    removeDeployKey: (id) =>
      api.remove(action('remove a deploy key from', 'administer'), path + route`/${id}`, async () =>
        (await deployKeys()).every((listed) => listed.id !== id),
      ),
  };
}

function withoutComment(line: string): string {
  return line.trim().split(/\s+/, 2).join(' ');
}
