import { expect } from 'vitest';
import { dryRunDiff } from '../../../src/cli/diff/dry-run-diff.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import type { ProgressEvent } from '../../../src/support/operation.js';
import type { useScene } from './scene.js';

/** What --dry-run does, in this process. It must write nothing, whether or not it is refused. */
export async function dryRun({ repository, cluster, options }: ReturnType<typeof useScene>, changes = {}) {
  const state = () => Promise.all([repository.git('for-each-ref'), cluster.writes()]);
  const before = await state();
  const warnings: string[] = [];
  const onProgress = (event: ProgressEvent) => {
    if (event.type === 'warning') warnings.push([event.summary, event.detail].join('\n'));
  };
  try {
    const review = await withEngine((engine) =>
      engine.dryRun(resolveSpec(options(changes)), { timeout: 120_000, onProgress }),
    );
    const lines = dryRunDiff(review).map(({ text }) => text);
    return { files: review.files, objects: review.objects, diff: lines.join('\n'), warnings };
  } finally {
    expect(await state()).toEqual(before);
  }
}
