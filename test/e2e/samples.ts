import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { brotliCompressSync } from 'node:zlib';
import { expect } from 'vitest';
import { outputOf } from '../lab/processes.js';
import { program } from '../lab/programs.js';
import type { Site } from './scene.js';

/** Restores what test/samples/ holds. Nothing here uses src/, whose output may differ from a release's. */

export const componentsPath = 'clusters/prod/flux-system/gotk-components.yaml';

export function sampleOf(commit: string) {
  const path = (name: string) => fileURLToPath(new URL(`../samples/${commit}/${name}`, import.meta.url));
  const text = (name: string) => readFileSync(path(name), 'utf8');
  return { path, text, json: (name: string) => JSON.parse(text(name)) };
}

export const digestOf = (text: string) => `sha256:${createHash('sha256').update(text).digest('hex')}`;

/** Flux's own manifests, checked against the digest that a sample has in their place. */
export async function exportFlux(digest: string) {
  const components = '--components=kustomize-controller,source-controller';
  const text = await outputOf(await program('flux'), ['install', '--export', components]);
  expect(digestOf(text)).toBe(digest);
  return text;
}

/** Writes a Terraform state, with the compressed files in place of `PACKED` in its private part. */
export function writeState(
  site: Site,
  state: { resources: { instances: { private: string }[] }[] },
  { 'README.md': _, ...files }: Record<string, string>,
) {
  const packed = btoa(JSON.stringify(brotliCompressSync(JSON.stringify(files)).toString('base64')));
  for (const instance of state.resources.flatMap(({ instances }) => instances)) {
    instance.private = btoa(atob(instance.private).replace('PACKED', packed));
  }
  return site.write(JSON.stringify(state), 'terraform.tfstate');
}

/**
 * Without a refresh, the plan has only the stored state to go by. Terraform then wants to record which attributes have
 * become sensitive, whatever the provider says, so only the values are compared.
 */
export async function expectEmptyPlans(site: Site) {
  await site.expectEmptyPlan();
  const { status, stdout, stderr } = await site.run(['plan', '-refresh=false', '-out=stored.tfplan']);
  expect(status, (stdout + stderr).slice(0, 4000)).toBe(0);
  const changes = JSON.parse((await site.run(['show', '-json', 'stored.tfplan'])).stdout).resource_changes;
  expect(changes).not.toEqual([]);
  for (const { change } of changes) {
    expect(change.actions.join()).toMatch(/^(no-op|update)$/);
    expect(change.after).toEqual(change.before);
  }
}
