import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { setProviderConfig } from '../../../src/cluster/kubeconfig-edit.js';

const tokens = { 'id-token': 'a.b.c'.repeat(50), 'refresh-token': '12345' };

test("in kubectl's layout, only the user's tokens change", () => {
  const before = `# id-token: mine
preferences: {}
contexts: null
current-context:
extensions: [0123, 1e3, yes, "no", ~]
users:
- name: other
  user:
    auth-provider:
      config:
        id-token: theirs

# Renewed daily.
- name: me
  user:
    auth-provider:
      config:
        id-token: old-id # expires
        refresh-token: 'old-refresh'
`;
  const after = before.replace('old-id', `"${tokens['id-token']}"`).replace("'old-refresh'", '"12345"');
  expect(setProviderConfig(before, 'me', tokens)).toBe(after);
});

test.each([0, 2, '\t'])('JSON with the indent %j stays JSON when a token is added', (indent) => {
  const withConfig = (config: object) => ({
    others: [null, true, 1, '', 'a long first line of more than forty characters\nsecond'],
    users: [{ name: 'me', user: { 'auth-provider': { config } } }],
  });
  const before = JSON.stringify(withConfig({ 'refresh-token': 'old' }), null, indent);
  expect(JSON.parse(setProviderConfig(before, 'me', tokens))).toEqual(withConfig(tokens));
});

test('a login that users share through an anchor is renewed for all of them', () => {
  const before = `---
users:
- { name: first, user: &login { auth-provider: { config: { refresh-token: old } } } }
- { name: me, user: *login }
---
`;
  const [after = ''] = setProviderConfig(before, 'me', tokens).split(/\n---/);
  const user = { 'auth-provider': { config: tokens } };
  expect(load(after)).toEqual({ users: ['first', 'me'].map((name) => ({ name, user })) });
});

test('a user that has gone is an error', () => {
  expect(() => setProviderConfig('users: []', 'me', tokens)).toThrow('no auth-provider config for the user "me"');
});
