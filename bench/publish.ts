import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { outputOf } from '../test/lab/processes.js';
import { chart } from './chart.js';
import { rowNames } from './row.js';
import type { Results } from './run.js';
import { scales } from './scale.js';
import { table } from './table.js';

const markers = /(<!-- bench:start -->)[\s\S]*(<!-- bench:end -->)/;
const image = '![Bar chart of the times in the table below](performance.svg)';

/** Rewrites the figures and the chart in the checkout at `root`. Rows that were not run keep their figures. */
export async function publish(fresh: Results, root: string): Promise<void> {
  const store = join(root, 'bench/results.json');
  const kept: Results = existsSync(store) ? JSON.parse(await readFile(store, 'utf8')) : {};
  const all = { ...kept, ...fresh };
  const results: Results = Object.fromEntries(rowNames.filter((name) => all[name]).map((name) => [name, all[name]]));
  await writeFile(store, await asLinted(results));

  const races = Object.values(results).flatMap(({ outcome }) => outcome?.races ?? []);
  if (races.length > 0) await writeFile(join(root, 'docs/performance.svg'), chart(races));

  const page = join(root, 'docs/performance.md');
  const text = await readFile(page, 'utf8');
  if (!markers.test(text)) throw new Error(`${page} lacks <!-- bench:start --> and <!-- bench:end -->. Put them back.`);
  const figures = [...(races.length > 0 ? [image] : []), table(results, scales.full)].join('\n\n');
  await writeFile(
    page,
    text.replace(markers, (_, start, end) => `${start}\n\n${figures}\n\n${end}`),
  );
}

/** The file is committed, so it must be laid out as `npm run lint` wants. */
function asLinted(results: Results): Promise<string> {
  const biome = fileURLToPath(new URL('../node_modules/.bin/biome', import.meta.url));
  return outputOf(biome, ['format', '--stdin-file-path=bench/results.json'], {
    input: JSON.stringify(results, null, 2),
  });
}
