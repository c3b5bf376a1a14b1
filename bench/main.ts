import { fileURLToPath } from 'node:url';
import { startLab } from '../test/lab/lab.js';
import { type Options, readOptions, usage } from './options.js';
import { publish } from './publish.js';
import { runRows } from './run.js';
import { table } from './table.js';

const options = optionsOrExit();
const lab = await startLab();
let isInterrupted = false;
// The servers would end with this process anyway, but their files are large.
process.once('SIGINT', () => {
  isInterrupted = true;
  void lab.stop().finally(() => process.exit(130));
});
try {
  const results = await runRows(lab, options);
  console.log(`\n${table(results, options.scale)}`);
  if (options.writes && !isInterrupted) await publish(results, fileURLToPath(new URL('..', import.meta.url)));
  if (Object.values(results).some(({ outcome }) => !outcome)) process.exitCode = 1;
} finally {
  await lab.stop();
}

function optionsOrExit(): Options {
  try {
    if (process.platform !== 'linux') throw new Error('The benchmark reads /proc, so it needs Linux.');
    return readOptions(process.argv.slice(2));
  } catch (error) {
    console.error(`${(error as Error).message}\n${usage}`);
    process.exit(2);
  }
}
