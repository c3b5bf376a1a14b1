// `npm run test:releases`. docs/lab.md describes the variable.
import { readdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, test } from 'vitest';
import { Releases } from '../../src/manifests/releases.js';
import { runOperation } from '../../src/support/operation.js';
import { withScratch } from '../../src/support/scratch.js';
import { expectFieldsAccountedFor } from '../support/flux-fields.js';
import { expectSameAsPatches, presetCases } from '../support/preset-patches.js';

const folder = process.env.FLUXSTRAP_LAB_RELEASES;
if (!folder) throw new Error('Set FLUXSTRAP_LAB_RELEASES to a folder that is laid out like a release mirror.');
const mirror = resolve(folder);

describe.each(readdirSync(join(mirror, 'download')))('Flux %s', (version) => {
  const load = () =>
    withScratch((cacheDir) =>
      runOperation({ timeout: 60_000 }, (operation) => new Releases().load(version, { mirror, cacheDir }, operation)),
    );
  test('the model accounts for every field', async () => expectFieldsAccountedFor((await load()).files));
  test.each(Object.keys(presetCases))('%s gives the objects of the documented patches', async (name) => {
    await expectSameAsPatches(await load(), name);
  });
});
