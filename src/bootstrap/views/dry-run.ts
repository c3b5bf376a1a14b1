import { listAt, textAt } from '../../support/data.js';
import { describeObject } from '../../support/kube-object.js';
import { committer } from '../execute/committer.js';
import { follow } from '../follow.js';
import { survey } from '../observe/cluster.js';
import { deployKeyChanges, guardLoginByReading } from '../plan/login.js';
import { isHealthy } from '../plan/objects.js';
import { type Plan, plan } from '../planning.js';
import type { Sources } from '../render/draft.js';
import type { Files } from '../render/files.js';
import type { Run } from '../run.js';
import { type ObjectChange, objectChanges } from './object-changes.js';

export interface Review {
  readonly version: string;
  /** The paths that a commit would change. */
  readonly files: readonly string[];
  /** The objects that would be created, changed or handed over. */
  readonly objects: readonly string[];
  readonly healthy: boolean;
  readonly contents: Contents;
}

/** What a diff is made from. None of it is masked. */
export interface Contents {
  /** All our files, before and after the commit. */
  readonly before: Files;
  readonly after: Files;
  readonly changes: readonly ObjectChange[];
  /** Whether the root fills variables from a Secret, whose values may then be in any object. */
  readonly fillsFromSecret: boolean;
}

/** Plans and guards as converging does, and writes nothing. */
export async function review(run: Run, sources: Sources): Promise<Review> {
  const { spec, cluster, branch, operation } = run;
  // A signing key that cannot be unlocked would stop the real run.
  await committer(run);
  operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  const snapshot = await branch.snapshot(operation);
  const {
    draft,
    plan: planned,
    migrations,
  } = await run.withSlot(async () => {
    const known = await survey(cluster, spec.install.namespace);
    if (spec.git.push !== 'direct') return follow(run, snapshot, known, sources);
    const direct = await plan(run, snapshot, known, sources);
    return { draft: direct, plan: direct, migrations: direct.migrations };
  });
  if (planned) await guardLoginByReading(run, planned);
  if (migrations.length > 0) {
    operation.report({
      type: 'warning',
      summary: 'Stored objects would first be migrated, as their CRDs drop an API version',
      detail: [...new Set(migrations.map(describeObject))].join('\n'),
    });
  }

  const commits = spec.git.push !== 'never';
  const changes = planned ? await objectChanges(run, planned) : [];
  return {
    version: (planned ?? draft).version,
    files: commits ? [...draft.files.keys()] : [],
    objects: [...changes.map(({ name }) => name), ...(planned ? await deployKeyChanges(run, planned) : [])],
    healthy: planned !== undefined && isHealthy(planned.install, planned.live),
    contents: {
      before: draft.existing,
      after: commits ? draft.wanted : draft.existing,
      changes,
      fillsFromSecret: planned !== undefined && fillsFromSecret(planned),
    },
  };
}

function fillsFromSecret({ install, live }: Plan): boolean {
  const sources = [install.root, ...live.roots].flatMap((root) => listAt(root, 'spec', 'postBuild', 'substituteFrom'));
  return sources.some((source) => textAt(source, 'kind') === 'Secret');
}
