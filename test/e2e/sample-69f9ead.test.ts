import { cp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { applyPatch } from 'diff';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { connectTo, type Manifest } from '../lab/kube-api.js';
import type { Cluster } from '../lab/lab.js';
import { parseManifests, untilDefined } from '../lab/manifests.js';
import { login, paths } from '../support/flux.js';
import { startCli } from '../support/product.js';
import { componentsPath, digestOf, expectEmptyPlans, exportFlux, sampleOf, writeState } from './samples.js';
import { oneLine, type Site, useScene } from './scene.js';

/** A request of the release to the API server. */
interface Write {
  readonly verb: 'apply' | 'create';
  readonly manager: string;
  /** One of Flux's own objects, as `Kind/name`. `object` then holds only the differences from it. */
  readonly base?: string;
  readonly object: object;
}

const sample = sampleOf('69f9ead');
const scene = useScene({ hasRealRelease: true });
// A bootstrap and a direct install in one cluster would each keep rewriting the other's CRDs.
let prod: Cluster;
let edge: Cluster;
let site: Site;

beforeAll(async () => {
  const { export: digest, files } = sample.json('git.json');
  const exported = await exportFlux(digest);
  const components = applyPatch(exported, sample.text('gotk-components.diff')) || '';
  expect(digestOf(components)).toBe(files[componentsPath]);
  files[componentsPath] = components;

  const newCluster = () => scene.lab.cluster({ controllers: false });
  [prod, edge] = await Promise.all([newCluster(), newCluster()]);
  const flux = parseManifests(exported);
  [site] = await Promise.all([
    scene.site({ cli: 'terraform-1.15', cluster: prod, repository: await scene.repository(files) }),
    replay(prod, writesTo('prod'), flux),
    edge.kubectl('create', 'namespace', 'flux-system').then(() => replay(edge, writesTo('edge'), flux)),
  ]);

  await cp(sample.path('inputs'), site.dir, { recursive: true });
  await cp(prod.kubeconfig, join(site.dir, 'prod.kubeconfig'));
  await cp(edge.kubeconfig, join(site.dir, 'edge.kubeconfig'));
  await site.write(scene.server.ca, 'ca.pem');
  const variables = { git_url: site.repository.url, git_password: login.password };
  await site.write(JSON.stringify(variables), 'terraform.tfvars.json');
  await writeState(site, sample.json('terraform.tfstate'), files);
});

function writesTo(cluster: string): Write[] {
  return JSON.parse(sample.text(`${cluster}-writes.json`).replace('LAB_CA', btoa(scene.server.ca)));
}

/** Sends the writes again, so that the objects get the release's annotations and field managers. */
async function replay(cluster: Cluster, writes: readonly Write[], flux: readonly Manifest[] = []) {
  const api = connectTo(cluster, 'lab');
  for (const { verb, manager, base, object } of writes) {
    const original = flux.find(({ kind, metadata }) => `${kind}/${metadata.name}` === base);
    const whole = merge(original, object) as Manifest;
    if (verb === 'apply') await api.applyAs(manager, whole);
    else await api.post(`${(await api.pathOf(whole)).replace(/\/[^/]+$/, '')}?fieldManager=${manager}`, whole);
    if (original) await untilDefined(api, [original]);
  }
  api.close();
}

/** A deep merge, in which an object's keys may be the indexes of a list. */
function merge(original: unknown, changes: unknown): unknown {
  if (typeof original !== 'object' || typeof changes !== 'object' || Array.isArray(changes)) return changes;
  const merged = Object(structuredClone(original));
  for (const [key, change] of Object.entries(changes ?? {})) merged[key] = merge(merged[key], change);
  return merged;
}

async function expectNoWrites(run: () => Promise<void>) {
  const writes = () => Promise.all([prod.writes(), edge.writes(), site.repository.git('for-each-ref')]);
  const before = await writes();
  await run();
  expect(await writes()).toEqual(before);
}

/** The JSON document of a CLI command that must succeed. */
async function cli(...args: string[]) {
  const env = { GIT_URL: site.repository.url, GIT_PASSWORD: login.password, CLUSTER_PASSWORD: 'token' };
  const running = await startCli(scene.lab, [...args, '--json'], { cwd: site.dir, env });
  const { status, stdout, stderr } = await running.finished;
  expect(status, (stdout + stderr).slice(0, 4000)).toBe(0);
  return JSON.parse(stdout);
}

const unchanged = { result: 'unchanged', steps: [], warnings: [] };

test('the state of both resources plans empty, with a refresh and without', async () => {
  await expectNoWrites(() => expectEmptyPlans(site));
});

test('the CLI, given the same options, changes neither install', async () => {
  const controllers = (name: string, settings: object) => site.write(JSON.stringify(settings), `${name}.json`);
  await controllers('prod', { kustomize: { service_account_annotations: { 'example.com/role': 'prod' } } });
  await controllers('edge', { source: { args: ['--concurrent=6'] } });
  const flagsFor = (name: string) =>
    `--kubeconfig=${name}.kubeconfig --path=clusters/${name} --controllers=${name}.json --variable=env=${name}
    --version=v2.8.8 --components=kustomize-controller,source-controller --health-check=skip`;
  const bootstrap = `bootstrap git ${flagsFor('prod')} --url=${site.repository.url} --username=${login.username}
    --ca-file=ca.pem --cluster-url=https://git.invalid/fleet.git --cluster-username=git --cluster-password=token
    --size=small --decryption-secret=sops-age --secret-file=sops-age/age.agekey=placeholder.txt
    --extra-file=team.yaml=team.yaml --kustomization-override=override.yaml`;
  const install = `install ${flagsFor('edge')} --url=https://git.invalid/apps.git --branch=stable
    --username=git --password=token --multitenant --patches=patches.yaml`;
  await expectNoWrites(async () => {
    const documents = await Promise.all([bootstrap, install].map((line) => cli(...line.split(/\s+/))));
    expect(documents).toMatchObject([unchanged, unchanged]);
  });
});

test.each(['plan', 'import'])('fleet %s finds that the fleet file matches both clusters', async (command) => {
  await site.write(sample.text('fleet.yaml'), 'fleet.yaml');
  await expectNoWrites(async () => {
    const { clusters } = await cli('fleet', command, 'fleet.yaml');
    expect(clusters).toMatchObject(['edge', 'prod'].map((name) => ({ name, ...unchanged, problems: [] })));
  });
  expect(await readFile(join(site.dir, 'fleet.yaml'), 'utf8')).toBe(sample.text('fleet.yaml'));
});

test('a plan reports lost Secrets that only the private state names, and a root that was left suspended', async () => {
  onTestFinished(async () => {
    const secretsOf = (cluster: string, name: string) =>
      writesTo(cluster).filter(({ verb, object }) => verb === 'create' && (object as Manifest).metadata.name === name);
    await replay(prod, secretsOf('prod', 'sops-age'));
    await replay(edge, secretsOf('edge', 'flux-system'));
    const annotations = { 'fluxstrap/held': null, 'fluxstrap/held-at': null };
    await edge.patch(paths.root(), { metadata: { annotations }, spec: { suspend: null } });
  });
  await prod.delete(paths.secret('sops-age'));
  await edge.delete(paths.secret());
  await edge.patch(`${paths.root()}?fieldManager=fluxstrap`, sample.json('edge-suspension.json'));

  const output = oneLine((await site.run(['plan'])).stdout);
  expect(output).toContain('Secret flux-system/sops-age is missing');
  expect(output).toContain('Secret flux-system/flux-system is missing');
  expect(output).toContain('Kustomization flux-system/flux-system was left suspended');
});
