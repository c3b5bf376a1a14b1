import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { program } from '../../test/lab/programs.js';
import { type Checkout, commit, withCheckout } from '../diff/checkouts.js';
import { runDiff, toolsPath } from '../diff/commands.js';
import { appsInBase, sharedRepository } from '../diff/files.js';
import { deployment, type File, imageOf } from '../fleet-files.js';
import { count, effort, megabyte, size, times } from '../format.js';
import { type Measurement, repeat, typical } from '../measure.js';
import { atMost, type Bench, type Row } from '../row.js';
import { fluxComponents } from '../seeds.js';

interface CountedRun extends Measurement {
  /** How often each run started helm or kustomize. */
  readonly starts: number;
}

export function diffFleetRows({ lab, scale }: Bench): Record<'diff-fleet' | 'diff-readme', Row> {
  const measureDiff = (clusters: number, file: File, changes: number): Promise<CountedRun> =>
    withCheckout(lab, async (checkout) => {
      await commit(checkout, 'main', sharedRepository(clusters, await fluxComponents(checkout.dir)));
      await commit(checkout, 'request', [file], 'main');
      const { path, log } = await loggingPrograms(checkout);
      const expected = { clusters, changes, text: imageOf(0, 1) };
      const run = typical(await repeat(scale.repeats, () => runDiff(checkout, expected, { path })));
      const starts = (await readFile(log, 'utf8')).length / scale.repeats;
      if (changes > 0 && starts === 0) throw new Error('The starts of kustomize were not counted.');
      return { ...run, starts };
    });
  const starts = (value: number): string => count(value, 'start');
  const summary = (run: CountedRun): string => `${effort(run)}, ${starts(run.starts)}`;
  const fleet = `${count(scale.clusters, 'cluster')} that share ${count(appsInBase, 'app')}`;
  return {
    'diff-fleet': {
      work: `\`diff\` of ${fleet}, when one app changes for all`,
      async run() {
        const one = await measureDiff(1, deployment(0, 1), 1);
        const all = await measureDiff(scale.clusters, deployment(0, 1), 1);
        const checks = [
          atMost(10, all.seconds / one.seconds, times, 'our time for 1 cluster'),
          atMost(500 * megabyte, all.peakBytes, size, 'peak'),
        ];
        return { ours: [summary(all), `For 1 cluster: ${summary(one)}`], peer: [], checks, races: [] };
      },
    },
    'diff-readme': {
      work: `\`diff\` of ${fleet}, when only a README changes`,
      async run() {
        const run = await measureDiff(scale.clusters, ['README.md', '# Our fleet\n'], 0);
        const checks = [atMost(0, run.starts, starts, 'of helm or kustomize')];
        return { ours: [summary(run)], peer: [], checks, races: [] };
      },
    },
  };
}

/** A PATH on which helm and kustomize add one byte to `log` at each start. Sampling could miss a short process. */
async function loggingPrograms({ dir }: Checkout): Promise<Record<'path' | 'log', string>> {
  const [folder, log] = [join(dir, 'bin'), join(dir, 'starts')];
  await mkdir(folder);
  await writeFile(log, '');
  for (const name of ['helm', 'kustomize'] as const) {
    const script = `#!/bin/sh\necho >>'${log}'\nexec '${await program(name)}' "$@"\n`;
    await writeFile(join(folder, name), script, { mode: 0o755 });
  }
  return { path: `${folder}${delimiter}${await toolsPath()}`, log };
}
