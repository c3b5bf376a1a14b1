import { expect, test } from 'vitest';
import { defaultKustomization, filePaths, wantedFiles } from '../../../src/install/bootstrap/render/files.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { patched, withProxy, workload } from '../../support/flux.js';
import { seeded } from '../../support/random.js';

test("planning files is stable, and never replaces a kustomization that is the user's", () => {
  const random = seeded('files');
  const kustomizations = [undefined, defaultKustomization, patched(), patched(withProxy)];
  for (let round = 0; round < 300; round++) {
    const [override, former, inGit] = [1, 2, 3].map(() => random.pick(kustomizations));
    const { install } = resolveSpec({
      kubernetes: {},
      git: { url: 'https://git.invalid/x' },
      kustomizationOverride: override,
    });
    const paths = filePaths(install);
    const sync = random.pick([undefined, '', workload('other'), workload(), `# Same\n${workload()}`]);
    const existing = new Map(
      Object.entries({ [paths.kustomization]: inGit, [paths.sync]: sync }).filter(
        (entry): entry is [string, string] => entry[1] !== undefined,
      ),
    );
    const rendered = new Map([[paths.sync, workload()]]);

    const wanted = wantedFiles(install, rendered, existing, former);
    expect(wantedFiles(install, rendered, wanted, former)).toEqual(wanted);
    expect(wanted.get(paths.sync)).toBe(sync?.startsWith('# Same') ? sync : workload());
    if (override !== undefined) expect(wanted.get(paths.kustomization)).toBe(override);
    else if (inGit !== former) expect(wanted.get(paths.kustomization)).toBe(inGit);
  }
});
