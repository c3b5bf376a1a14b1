import { mkdir, readdir, readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { outputOf } from '../../test/lab/processes.js';
import { program } from '../../test/lab/programs.js';
import { commit, withCheckout } from '../diff/checkouts.js';
import { runDiff, runFluxBuild, runFluxLocal } from '../diff/commands.js';
import { chartFolder, release, releasesRepository } from '../diff/files.js';
import type { File } from '../fleet-files.js';
import { count, effort } from '../format.js';
import { repeat, typical } from '../measure.js';
import { type Bench, faster, type Row, race } from '../row.js';
import { fluxComponents } from '../seeds.js';

export function diffReleasesRows({ lab, scale }: Bench): Record<'diff-one' | 'diff-all', Row> {
  const rowOf = (work: string, changes: number, factor: number): Row => ({
    work,
    run: () =>
      withCheckout(lab, async (checkout) => {
        const files = releasesRepository(scale.releases, await fluxComponents(checkout.dir));
        await commit(checkout, 'main', [...files, ...(await starterChart(checkout.dir))]);
        const changed = Array.from({ length: changes }, (_, index) => release(index, 7));
        await commit(checkout, 'request', changed, 'main');
        await checkout.git(['checkout', '--quiet', '--force', 'request']);

        const expected = { clusters: 1, changes, text: 'replicas: 7' };
        const ours = typical(await repeat(scale.repeats, () => runDiff(checkout, expected)));
        const peer = await runFluxLocal(checkout, expected);
        const build = await runFluxBuild(checkout, scale.releases);
        return {
          ours: [effort(ours)],
          peer: [`flux-local: ${effort(peer)}`, `\`flux build\`, with no diff and no Helm: ${effort(build)}`],
          checks: [faster(factor, ours, peer)],
          races: [race(work.replaceAll('`', ''), ours, peer, 'flux-local')],
        };
      }),
  });
  const releases = count(scale.releases, 'release');
  return {
    'diff-one': rowOf(`\`diff\` of one changed value among ${releases}`, 1, 15),
    'diff-all': rowOf(`\`diff\` in which all ${releases} change`, scale.releases, 2),
  };
}

/** The chart that `helm create` writes. */
async function starterChart(dir: string): Promise<File[]> {
  const folder = join(dir, chartFolder);
  await mkdir(folder, { recursive: true });
  await outputOf(await program('helm'), ['create', folder], { env: { HOME: dir } });
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const paths = entries.flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : []));
  return Promise.all(paths.map(async (path): Promise<File> => [relative(dir, path), await readFile(path, 'utf8')]));
}
