// Runs the scripts of the release workflow. `gh`, `npm run` and `npm publish` only print their arguments.
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { projectRoot } from '../../scripts/files.js';
import { outputOf, startProgram } from '../lab/processes.js';
import { useSigningKeys } from '../support/signing-keys.js';

interface Job {
  readonly needs?: readonly string[];
  readonly steps?: readonly { readonly name?: string; readonly run?: string }[];
}

const read = (path: string) => readFile(join(projectRoot, path), 'utf8');
const { jobs }: { jobs: Record<string, Job> } = parse(await read('.github/workflows/release.yaml'));
const keys = useSigningKeys();
const context = {
  GITHUB_SERVER_URL: 'https://git.example.com',
  GITHUB_REPOSITORY: 'Acme/terraform-provider-flux',
  GITHUB_REPOSITORY_OWNER: 'Acme',
  GITHUB_REF_NAME: 'v1.2.3',
  GITHUB_SHA: 'c0ffee',
  IS_PRERELEASE: 'false',
  VISIBILITY: 'public',
};
const mocks = `
  gh() { printf '%s\\n' "$@"; }
  npm() {
    case $1 in
      run | publish) echo "$* (tag $(command npm config get tag))" ;;
      *) command npm "$@" ;;
    esac
  }`;

async function runStep(name: string, files: Record<string, string>, env: NodeJS.ProcessEnv = {}) {
  const cwd = await mkdtemp(join(tmpdir(), 'workflow-'));
  const own = { PATH: process.env.PATH, HOME: cwd, GNUPGHOME: cwd };
  const npm = { npm_config_registry: 'https://127.0.0.1:1/', npm_config_update_notifier: 'false' };
  onTestFinished(async () => {
    await outputOf('gpgconf', ['--kill', 'gpg-agent'], { env: own });
    await rm(cwd, { recursive: true, force: true, maxRetries: 3 });
  });
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(cwd, path)), { recursive: true });
    await writeFile(join(cwd, path), content);
  }
  const step = Object.values(jobs)
    .flatMap(({ steps = [] }) => steps)
    .find((each) => each.name === name);
  const args = ['-eo', 'pipefail', '-c', `${mocks}\n${step?.run ?? 'exit 2'}`];
  return { cwd, ...(await startProgram('bash', args, { cwd, env: { ...own, ...npm, ...context, ...env } }).finished) };
}

const checkout = {
  'package.json': '{ "name": "fluxstrap", "version": "1.2.3" }',
  'docs/index.md': (await read('docs/index.md')).replace(/\w+\/flux" }/, 'acme/flux" }'),
};
const built = {
  'provider/terraform-provider-flux_1.2.3_SHA256SUMS': '',
  'cli/fluxstrap_1.2.3_SHA256SUMS': '',
  'fluxstrap-1.2.3.tgz': '',
};

test.each([
  [{}, 0, /^$/],
  [{ GITHUB_REF_NAME: 'v1.2.4' }, 1, /must be v1\.2\.3/],
  [{ GITHUB_REPOSITORY: 'Acme/fluxstrap' }, 1, /named terraform-provider-flux/],
  [{ VISIBILITY: 'private' }, 1, /must be public/],
  [{ GITHUB_REPOSITORY_OWNER: 'Other' }, 1, /other\/flux, but the manual/],
])('with %j, the check exits with %i', async (env, status, message) => {
  expect(await runStep('Check the tag and the repository', checkout, env)).toMatchObject({
    status,
    stdout: expect.stringMatching(message),
  });
});

test('only an RSA key signs', async () => {
  const [rsa, curve] = [await keys.gpgKey({ algorithm: 'rsa2048' }), await keys.gpgKey()];
  const signWith = (GPG_PRIVATE_KEY: string) => runStep('Build and sign', {}, { GPG_PRIVATE_KEY });
  expect((await signWith(await rsa.armoured())).stdout).toContain(`--key ${rsa.fingerprint.slice(-16)} `);
  for (const secret of [await curve.armoured(), '']) {
    expect(await signWith(secret)).toMatchObject({ status: 1, stdout: expect.stringContaining('must hold an RSA') });
  }
});

test('the npm package names the repository that built it', async () => {
  const { cwd } = await runStep('Pack the npm package', { ...checkout, 'release/cli/zip': '' });
  const packed = await outputOf('tar', ['-xOf', 'release/fluxstrap-1.2.3.tgz', 'package/package.json'], { cwd });
  expect(JSON.parse(packed).repository.url).toBe('git+https://git.example.com/Acme/terraform-provider-flux.git');
});

test("the version's release holds the provider's files alone, and is no draft", async () => {
  const argumentsOf = async (name: string) => (await runStep(name, built)).stdout.trim().split('\n');
  const [provider, cli] = [await argumentsOf('Publish the provider'), await argumentsOf('Publish the CLI')];
  const tagAndFiles = (args: string[]) => args.slice(2).filter((each) => !each.startsWith('--'));
  expect(tagAndFiles(provider)).toEqual(['v1.2.3', 'provider/terraform-provider-flux_1.2.3_SHA256SUMS']);
  expect(provider).not.toContain('--draft');
  expect(tagAndFiles(cli)).toEqual(['cli-v1.2.3', 'cli/fluxstrap_1.2.3_SHA256SUMS', './fluxstrap-1.2.3.tgz']);
  expect(cli).toContain('--target=c0ffee');
});

test.each([
  [{ NPM_TOKEN: 'first' }, 'latest', '//127.0.0.1:1/:_authToken=first\n'],
  [{ NPM_TOKEN: '', IS_PRERELEASE: 'true' }, 'next', ''],
])('with %j, npm publishes with provenance as %s', async (env, tag, settings) => {
  const { cwd, stdout } = await runStep('Publish the npm package', { ...built, '.npmrc': '' }, env);
  expect(stdout).toBe(`publish ./fluxstrap-1.2.3.tgz --provenance --access=public (tag ${tag})\n`);
  expect(await readFile(join(cwd, '.npmrc'), 'utf8')).toBe(settings);
});

test('nothing is published before the tests have passed', () => {
  const publishing = Object.values(jobs).filter(({ steps }) => steps?.some(({ name }) => name?.startsWith('Publish')));
  expect(publishing.map(({ needs }) => needs)).toEqual(Array(3).fill(['test', 'platforms', 'build']));
});
