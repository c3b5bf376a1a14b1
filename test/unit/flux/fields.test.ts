import { test } from 'vitest';
import { embeddedRelease } from '../../../src/manifests/embedded.js';
import { expectFieldsAccountedFor } from '../../support/flux-fields.js';

test("the model accounts for every field in the default release's CRDs", async () =>
  expectFieldsAccountedFor((await embeddedRelease()).files));
