import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { ApiError } from '../../../src/cluster/api-error.js';
import { withLease } from '../../../src/install/execute/lease.js';
import { runOperation } from '../../../src/support/operation.js';

/** Runs `work` under the lease, on a server that stores that one object. Returns what is stored afterwards. */
async function holding(work, deletionMs = 0) {
  let stored: object | undefined;
  let versions = 0;
  const store = (lease) =>
    (stored = { ...lease, metadata: { ...lease.metadata, resourceVersion: String(++versions) } });
  const cluster = {
    create: async (lease) => store(lease),
    get: vi.fn(async () => stored),
    async patch(_ref, { metadata, spec }) {
      if (stored && metadata.resourceVersion !== stored.metadata.resourceVersion)
        throw new ApiError(409, 'Conflict', { summary: 'Conflict' });
      return stored && store({ ...stored, spec });
    },
    async delete() {
      await sleep(deletionMs);
      stored = undefined;
    },
  };
  await runOperation({ timeout: 60_000 }, (operation) =>
    withLease({ cluster, operation }, { kubernetes: {}, namespace: 'flux-system' }, async (lease) => {
      await lease.acquire();
      expect(stored).toMatchObject({ kind: 'Lease' });
      const edit = (changes) => store({ ...stored, ...changes });
      await work({ cluster, edit, renew: () => lease.markDestroying('clusters/prod') });
    }),
  );
  return stored;
}

test('a renewal reads the lease only after somebody else has written it', () =>
  holding(async ({ cluster, edit, renew }) => {
    await renew();
    await renew();
    expect(cluster.get).not.toHaveBeenCalled();
    edit({});
    await renew();
    expect(cluster.get).toHaveBeenCalledOnce();
  }));

test('a run whose lease was taken over stops, and leaves it to the other', async () => {
  const spec = { holderIdentity: 'another' };
  const left = await holding(async ({ edit, renew }) => {
    edit({ spec });
    await expect(renew()).rejects.toThrow('Another run has taken this install over');
  });
  expect(left).toMatchObject({ spec });
});

test('a run whose lease is gone stops', () =>
  holding(async ({ cluster, renew }) => {
    await cluster.delete();
    await expect(renew()).rejects.toThrow('Another run has taken this install over');
  }));

test('a run waits for a slow server to delete its lease, which would hold the next run up', async () =>
  expect(await holding(() => {}, 2200)).toBeUndefined());
