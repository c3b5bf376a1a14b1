import { basename, dirname } from 'node:path';
import type { Reporter, TestModule } from 'vitest/node';

/** Ends a run with how often `expectOnePlan` made its whole check, and with each reason why it did not. */
export const onePlanReporter: Reporter = {
  onTestRunEnd(modules) {
    const runs = modules.flatMap((module) =>
      (module.meta().onePlan ?? []).map(({ skipped }) => ({ skipped, file: shortName(module) })),
    );
    if (runs.length === 0) return;
    const skips = runs.filter(({ skipped }) => skipped);
    const lines = [...new Set(skips.map(({ skipped }) => skipped))].sort().map((reason) => {
      const files = skips.filter(({ skipped }) => skipped === reason).map(({ file }) => file);
      return `${String(files.length).padStart(6)}  ${reason}\n        ${[...new Set(files)].sort().join(', ')}`;
    });
    const title = `Dry run = steps = audit log: ${runs.length - skips.length} of ${runs.length} runs checked in full`;
    console.log([title, ...lines, ''].join('\n'));
  },
};

function shortName({ moduleId }: TestModule): string {
  return `${basename(dirname(moduleId))}/${basename(moduleId, '.test.ts')}`;
}
