import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { twoControllers } from '../support/components.js';
import { expectReady, login, paths, secretData, syncNow } from '../support/flux.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });

test('a password that changes in the provider block reaches the Secret, and no commit, state or output', async () => {
  const site = await scene.site();
  await site.apply();
  const head = await site.repository.head();
  const http = (who: object) => ({ ...who, certificate_authority: scene.server.ca });
  const rotated = { ...login, password: 'second-horse-battery' };
  const reader = { username: 'reader', password: 'third-horse-battery' };
  Object.assign(scene.server, { login: rotated, readOnlyLogin: reader });

  for (const [cluster, held] of [
    [undefined, rotated],
    [{ http: reader }, reader],
  ] as const) {
    await site.configure({}, { http: http(rotated), cluster });
    const plan = await site.run(['plan', '-detailed-exitcode']);
    expect(plan.status, plan.stderr).toBe(2);
    expect(plan.stdout).toContain('Secret flux-system/flux-system differs');
    const apply = await site.run(['apply', '-auto-approve']);
    expect(apply.status, apply.stderr).toBe(0);

    expect(await secretData(site.cluster)).toEqual({ ...held, 'ca.crt': scene.server.ca });
    const state = await readFile(join(site.dir, 'terraform.tfstate'), 'utf8');
    expect(JSON.stringify([plan, apply, state])).not.toContain('horse-battery');
  }
  await syncNow(site.cluster);
  await expectReady(site.cluster, paths.source());
  expect(await site.repository.head()).toBe(head);
  await site.expectEmptyPlan();
});
