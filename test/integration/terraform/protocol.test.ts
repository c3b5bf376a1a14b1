import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createScratch } from '../../../src/support/scratch.js';
import { installProvider } from '../../../src/terraform/install.js';
import { decodeMemory } from '../../../src/terraform/plugin/memory.js';
import { nodeProvider } from '../../../src/terraform/provider-files.js';
import { eventually } from '../../lab/eventually.js';
import { createWorkspace, type Workspace } from '../../lab/terraform.js';
import { buildSample, readJournal, requirements } from './sample.js';

const scratch = createScratch();
const mirror = join(scratch.path, 'mirror');

beforeAll(async () => {
  const distDir = join(scratch.path, 'dist');
  await buildSample(distDir);
  await installProvider(await nodeProvider(distDir), { dir: mirror });
  cpSync(join(mirror, 'registry.terraform.io/fluxstrap'), join(mirror, 'example.test/earlier'), { recursive: true });
});
afterAll(scratch.remove);

const note = (label: string, ...lines: string[]) => `resource "flux_note" "${label}" {\n${lines.join('\n')}\n}\n`;
const named = (name: string, ...lines: string[]) => note(name, `name = "${name}"`, ...lines);

describe.each(['terraform', 'tofu'] as const)('%s', (cli) => {
  const root = join(scratch.path, cli);
  const journal = join(root, 'journal');
  const temporary = join(root, 'tmp');
  const env = { SAMPLE_JOURNAL: journal, TMPDIR: temporary };
  const applyArgs = ['apply', '-auto-approve'];
  let workspace: Workspace;

  const startOver = async (hcl: string) => {
    rmSync(journal, { force: true });
    await workspace.forgetState();
    await workspace.write(hcl);
  };
  const asked = (event: string, name?: string) =>
    readJournal(journal).filter((entry) => entry.event === event && entry.name === name);
  const saved = async () => {
    const notes: Record<string, { attributes: Record<string, unknown>; memory: object; status?: string }> = {};
    for (const { type, name, instances } of (await workspace.state()).resources) {
      for (const { attributes, status, private: bytes = '' } of type.startsWith('flux_') ? instances : []) {
        notes[name] = { attributes, status, memory: decodeMemory(Buffer.from(bytes, 'base64')) };
      }
    }
    return notes;
  };

  beforeAll(async () => {
    mkdirSync(temporary, { recursive: true });
    workspace = await createWorkspace(root, { cli, mirror });
    await workspace.write(requirements('earlier = { source = "example.test/earlier/flux" }'), 'providers.tf');
    await workspace.init();
  });
  afterAll(() => workspace.stop());

  test('points at the attribute that is wrong, over TCP when the path of a socket would be too long', async () => {
    await startOver(`provider "flux" {\nregion = "a"\n}\n${named('a', 'text = ""')}`);
    const deep = join(root, 'deep'.repeat(30));
    mkdirSync(deep);
    const { stdout } = await workspace.run(['validate', '-json'], { env: { TMPDIR: deep } });
    expect(JSON.parse(stdout).diagnostics).toMatchObject([{ summary: 'No text', range: { start: { line: 6 } } }]);
    expect(readdirSync(deep)).toEqual([]);
  });

  test('checks the provider block, also without TLS', async () => {
    await startOver(`provider "flux" {\nregion = ""\n}\n${named('a')}`);
    const { stdout } = await workspace.run(['validate', '-json'], { env: { TF_DISABLE_PLUGIN_TLS: '1' } });
    expect(JSON.parse(stdout).diagnostics).toMatchObject([{ summary: 'No region', range: { start: { line: 2 } } }]);
  });

  test('creates and imports, and then has nothing to do', async () => {
    const large = `\ufeff${'0123456789'.repeat(500_000)}`;
    await workspace.write(JSON.stringify(large), 'large.json');
    await startOver(`
      provider "flux" { region = "north" }
      resource "terraform_data" "later" { input = { user = "late", password = null } }
      import {
        to = flux_note.imported
        id = "imported"
      }
      ${named('imported')}
      ${named('large', 'text = jsondecode(file("large.json"))')}
      ${named('loud', 'act = "misbehave"', 'size = 1e30', 'login = { user = "me", password = "hunter2" }')}
      ${named(
        'late',
        `text = "refined-\${terraform_data.later.id}"`,
        'size = 0.1',
        'tags = ["a", terraform_data.later.output.user]',
        'labels = { "__proto__" = terraform_data.later.output.user }',
        'login = terraform_data.later.output',
      )}`);
    const log = join(root, 'log');
    const output = await workspace.apply({ env: { ...env, TF_LOG_PROVIDER: 'info', TF_LOG_PATH: log } });
    const notes = await saved();

    expect(asked('configure')).toContainEqual(expect.objectContaining({ region: 'north' }));
    const { config } = asked('plan', 'late')[0];
    expect(config).toMatchObject({ text: '?', tags: ['a', '?'], login: '?' });
    expect(JSON.stringify(config.labels)).toBe('{"__proto__":"?"}');
    expect(JSON.stringify(notes.late?.attributes.labels)).toBe('{"__proto__":"late"}');
    expect(notes.large?.attributes.text === large).toBe(true);
    expect(notes.imported).toMatchObject({ attributes: { id: 'imported' }, memory: { imported: 'imported' } });

    expect(asked('apply', 'loud')).toMatchObject([{ login: { password: 'hunter2' }, planned: { planned: 'loud' } }]);
    expect(notes.loud).toMatchObject({ attributes: { size: 1e30, login: { user: 'me', password: null } } });
    expect(notes.loud?.memory).toEqual({ applied: 'loud' });

    expect(output.includes('Warning: Only a warning')).toBe(true);
    const logged = readFileSync(log, 'utf8');
    expect(logged).toMatch(/\[WARN\].*Logged as a warning/);
    expect(logged).toMatch(/\[ERROR\].*Nobody caught this/);
    expect(logged).not.toMatch(/Logged for debugging|failed to exit gracefully/);

    expect((await workspace.run(['plan', '-detailed-exitcode'], { env })).status).toBe(0);
    expect(asked('close').map(({ pid }) => pid)).toEqual(
      expect.arrayContaining(asked('configure').map(({ pid }) => pid)),
    );
    expect(readdirSync(temporary)).toEqual([]);
  });

  test('keeps what was stored through failures, replacements and moves', async () => {
    const acts = ['throw', 'diagnose', 'forget'];
    await startOver(`
      ${acts.map((act) => named(`create_${act}`, `act = "${act}"`)).join('')}
      ${named('update_throw')}${named('update_diagnose')}${named('updated')}${named('replaced')}${named('destroyed')}
      ${named('stuck', 'act = "stay"')}
      resource "flux_memo" "old" {
        provider = earlier
        name     = "old"
      }`);
    const first = await workspace.run(applyArgs, { env });
    expect(first.stderr).toContain('Threw for create_throw');
    expect(first.stderr).toContain('Diagnosed create_diagnose');
    expect(first.stderr).toContain('left a value unknown');
    const before = await saved();
    expect(Object.keys(before).sort().join(' ')).toBe(
      'destroyed old replaced stuck update_diagnose update_throw updated',
    );

    await workspace.write(`
      ${named('update_throw', 'act = "throw"')}${named('update_diagnose', 'act = "diagnose"')}
      ${named('updated', 'text = "new"')}${note('replaced', 'name = "other"')}${note('moved', 'name = "old"')}
      moved {
        from = flux_memo.old
        to   = flux_note.moved
      }`);
    const second = await workspace.run(applyArgs, { env });
    expect(second.stderr).toContain('Threw for update_throw');
    expect(second.stderr).toContain('It stays');
    const { updated, replaced, ...kept } = await saved();
    const failed = ['update_throw', 'update_diagnose'].map((name) => [
      name,
      { ...before[name], memory: { planned: name } },
    ]);
    expect(kept).toEqual({ ...Object.fromEntries(failed), stuck: before.stuck, moved: before.old });
    expect(updated?.attributes.text).toBe('new');
    expect(replaced?.attributes.id).toBe('other');
    expect(asked('apply', 'updated').map(({ prior }) => prior)).toEqual([undefined, { applied: 'updated' }]);
    for (const name of ['replaced', 'destroyed']) {
      expect(asked('destroy', name).map(({ prior }) => prior)).toEqual([{ applied: name }]);
    }
  });

  const startWaiting = async () => {
    await startOver(named('slow', 'act = "wait"'));
    const running = workspace.start(applyArgs, { env });
    await eventually(() => asked('apply', 'slow').length > 0);
    return { running, pid: asked('apply', 'slow')[0].pid };
  };

  test('saves the result of work that Ctrl-C stops', async () => {
    const { running, pid } = await startWaiting();
    process.kill(pid, 'SIGINT');
    running.signal('SIGINT');
    await running.finished;
    expect((await saved()).slow).toMatchObject({ attributes: { id: 'slow' }, status: undefined });
    expect(readdirSync(temporary)).toEqual([]);
  });
});
