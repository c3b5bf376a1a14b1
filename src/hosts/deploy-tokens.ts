import { randomBytes } from 'node:crypto';
import { numberAt, textAt, valueAt } from '../support/data.js';
import { type Project, route } from './project.js';

export interface DeployToken {
  readonly id: string;
  readonly name: string;
  readonly username: string;
}

/** Only GitLab has these: logins for HTTPS that may read one repository. */
export interface DeployTokens {
  /** The tokens that are neither revoked nor expired. */
  deployTokens(): Promise<DeployToken[]>;
  addDeployToken(name: string): Promise<DeployToken & { readonly password: string }>;
  /** Succeeds if the token does not exist. */
  removeDeployToken(id: string): Promise<void>;
}

export function deployTokensOf({ api, path: project, action }: Project): DeployTokens {
  const path = `${project}/deploy_tokens`;
  const listing = action('list the deploy tokens of', 'administer');
  const read = (data: unknown): DeployToken => ({
    id: String(api.expect(listing, numberAt(data, 'id'))),
    name: textAt(data, 'name') ?? '',
    username: api.expect(listing, textAt(data, 'username')),
  });
  const deployTokens = async (): Promise<DeployToken[]> =>
    (await api.list(listing, path)).filter((data) => !valueAt(data, 'revoked') && !valueAt(data, 'expired')).map(read);
  const removeDeployToken = (id: string): Promise<void> =>
    api.remove(action('remove a deploy token from', 'administer'), path + route`/${id}`, async () =>
      (await deployTokens()).every((listed) => listed.id !== id),
    );

  return {
    deployTokens,
    removeDeployToken,
    addDeployToken(name) {
      const adding = action('add a deploy token to', 'administer');
      const username = `flux-${randomBytes(8).toString('hex')}`;
      return api.create(adding, {
        path,
        body: { name, username, scopes: ['read_repository'] },
        read: (data) => ({ ...read(data), password: api.expect(adding, textAt(data, 'token')) }),
        // GitLab returns the password only once, so a token whose response was lost is useless.
        async existing() {
          const lost = (await deployTokens()).find((listed) => listed.username === username);
          if (lost) await removeDeployToken(lost.id);
          return undefined;
        },
      });
    },
  };
}
