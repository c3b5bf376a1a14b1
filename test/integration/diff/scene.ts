import { join } from 'node:path';
import { afterAll, beforeAll, vi } from 'vitest';
import { diff } from '../../../src/index.js';
import { type Lab, startLab } from '../../lab/lab.js';
import { pathWith } from '../../lab/programs.js';
import { prefixed, shopChart } from '../../support/charts.js';
import { type Checkout, createCheckout, syncOf } from '../../support/checkout.js';
import { workload } from '../../support/flux.js';
import { child } from '../../support/layout.js';
import { claim, release } from '../../support/objects.js';

/** One cluster, with a claim, a ConfigMap and a release that has a claim of its own. */
export const layout = {
  ...syncOf('clusters/prod'),
  'clusters/prod/apps.yaml': child('apps', './apps'),
  'apps/web.yaml': workload('web'),
  'apps/db.yaml': claim('db'),
  'apps/shop.yaml': release('shop'),
  ...prefixed('chart', shopChart()),
  'README.md': 'A fleet\n',
};

export function useScene() {
  const scene = {
    lab: undefined as unknown as Lab,
    /** It has `layout` on main. Tests add requests, and leave main and the working tree alone. */
    shared: undefined as unknown as Checkout,
    async checkout(files = {}) {
      const checkout = await createCheckout(scene.lab.dir);
      await checkout.commit({ ...layout, ...files });
      return checkout;
    },
    diff: (options) => diff({ cacheDir: join(scene.lab.dir, 'cache'), ...options }),
    /** The first cluster's result for a request with these files. */
    async effectOf(files, options = {}, checkout = scene.shared) {
      return (await scene.diff({ ...(await checkout.request(files)), ...options })).clusters[0];
    },
  };
  beforeAll(async () => {
    vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
    scene.lab = await startLab();
    scene.shared = await scene.checkout();
  });
  afterAll(() => scene.lab.stop());
  return scene;
}

export const namesOf = (entries: readonly { object: string }[]) => entries.map(({ object }) => object);
