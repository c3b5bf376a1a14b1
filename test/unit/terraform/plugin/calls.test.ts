import { once } from 'node:events';
import { create } from '@bufbuild/protobuf';
import { encode } from '@msgpack/msgpack';
import { expect, test } from 'vitest';
import { Calls } from '../../../../src/terraform/plugin/calls.js';
import { createMethods } from '../../../../src/terraform/plugin/methods.js';
import * as wire from '../../../../src/terraform/plugin/protocol.generated.js';
import type { Call } from '../../../../src/terraform/plugin/types.js';
import { sampleProvider } from './sample-provider.js';

const methods = createMethods(sampleProvider, () => {});
const errorsOf = async (work: (call: Call) => unknown, provider = sampleProvider) => {
  const { diagnostics } = await new Calls(provider).run(new AbortController(), work);
  return diagnostics.filter(({ severity }) => severity === 'error');
};

test('a throw is an error even when the provider cannot explain it', async () => {
  const fail = () => {
    throw new Error('No');
  };
  for (const explain of [() => [], fail]) expect(await errorsOf(fail, { ...sampleProvider, explain })).toHaveLength(1);
});

test('a stop aborts the running calls and the later ones', async () => {
  const calls = new Calls(sampleProvider);
  const running = calls.run(new AbortController(), ({ signal }) => once(signal, 'abort').then(() => 'aborted'));
  calls.stop();
  expect((await running).result).toBe('aborted');
  expect((await calls.run(new AbortController(), ({ signal }) => signal.aborted)).result).toBe(true);
});

test('a state from a newer schema is refused', async () => {
  const state = { json: Buffer.from('{}') };
  const request = create(wire.UpgradeRequestSchema, { typeName: 'flux_note', version: 2n, state });
  expect(await errorsOf((call) => methods.upgradeResourceState(request, call))).toMatchObject([
    { summary: expect.stringContaining('newer version') },
  ]);
});

test('a move that the resource does not accept is refused', async () => {
  const request = create(wire.MoveRequestSchema, { typeName: 'flux_note', sourceTypeName: 'other_thing' });
  expect(await errorsOf((call) => methods.moveResourceState(request, call))).toMatchObject([
    { summary: 'The state of other_thing cannot be moved to flux_note' },
  ]);
});

test('a Terraform that would save write-only values may not set them', async () => {
  const config = { msgpack: encode({ name: 'a', login: { password: 'p' } }) };
  const request = create(wire.ValidateResourceRequestSchema, { typeName: 'flux_note', config });
  expect(await errorsOf((call) => methods.validateResourceConfig(request, call))).toMatchObject([
    { path: ['login', 'password'] },
  ]);
});
