import { expect, test } from 'vitest';
import { twoControllers } from '../support/components.js';
import { containerOf, expectReady, expectUninstalled, fluxFiles, login, paths, workload } from '../support/flux.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });

test('three clusters share one branch, from separate processes, through create, update, destroy and create', async () => {
  const folders = [1, 2, 3].map((number) => `clusters/edge-${number}`);
  const repository = await scene.repository(
    Object.fromEntries(folders.map((path) => [`${path}/shop.yaml`, workload()])),
  );
  const sites = await Promise.all(
    folders.map((path, index) => scene.site({ repository, path, cli: index % 2 ? 'tofu' : 'terraform' })),
  );
  const generated = sites.flatMap(({ folder }) => fluxFiles(folder));

  // Holds the first pushes until all three have built on one tip, so that two of them must lose.
  const allAtOnce = async (action: (site: (typeof sites)[number]) => Promise<unknown>) => {
    const waiting: (() => void)[] = [];
    const stop = scene.server.intercept(async ({ isPush }) => {
      if (!isPush || waiting.length === sites.length) return;
      await new Promise<void>((resolve) => {
        if (waiting.push(resolve) === sites.length) for (const release of waiting) release();
      });
    });
    const before = await repository.log();
    scene.server.requests.length = 0;
    await Promise.all(sites.map(action)).finally(stop);
    expect(scene.server.requests.filter(({ isPush }) => isPush).length).toBeGreaterThanOrEqual(5);
    expect((await repository.log()).slice(sites.length)).toEqual(before);
  };

  await allAtOnce((site) => site.apply());
  expect(await repository.files()).toEqual(expect.arrayContaining(generated));

  await Promise.all(sites.map((site) => site.configure({ log_level: 'debug' })));
  await allAtOnce((site) => site.apply());
  for (const { cluster, folder } of sites) {
    expect(await repository.read(`${folder}/gotk-components.yaml`)).toContain('--log-level=debug');
    expect((await containerOf(cluster, 'source-controller')).args).toContain('--log-level=debug');
  }

  await allAtOnce((site) => site.destroy());
  expect(await repository.files()).toEqual(folders.map((path) => `${path}/shop.yaml`));
  for (const { cluster } of sites) {
    await expectUninstalled(cluster);
    expect(await cluster.get(paths.workload())).toBeDefined();
  }

  await allAtOnce((site) => site.apply());
  expect(await repository.files()).toEqual(expect.arrayContaining(generated));
  for (const { cluster } of sites) await expectReady(cluster, paths.root());
  await Promise.all(sites.map(({ cluster }) => cluster.stop()));
}, 600_000);

test('retries end at max_attempts, a refusal is not retried, and a failed login explains itself', async () => {
  const site = await scene.site();
  const pushes = () => scene.server.requests.splice(0).filter(({ isPush }) => isPush).length;

  await site.configure({}, { retry: { max_attempts: 3, min_backoff: '1ms', max_backoff: '5ms' } });
  const stopRival = scene.server.intercept(async ({ isPush }) => {
    if (isPush) await site.repository.commit({ 'rival.txt': String(Math.random()) });
  });
  pushes();
  expect(await site.failure().finally(stopRival)).toContain('3 attempts');
  expect(pushes()).toBe(3);

  await site.configure();
  await site.repository.setHook('pre-receive', 'echo "main is frozen until Monday" >&2; exit 1');
  expect(await site.failure()).toContain('main is frozen until Monday');
  expect(pushes()).toBe(1);

  const http = { username: login.username, password: 'expired-token', certificate_authority: scene.server.ca };
  await site.configure({}, { http });
  const message = await site.failure();
  for (const fact of [site.repository.url, 'password', '401', 'Invalid credentials', 'git.http.password']) {
    expect(message).toContain(fact);
  }
  expect(message).not.toContain('expired-token');

  expect((await site.cluster.writes()).filter(({ object }) => !object.startsWith('leases '))).toEqual([]);
  expect(await site.attributes()).toBeUndefined();
});
