import type { Member } from './load.js';
import { isSuccess, type Outcome } from './outcome.js';
import type { Wave } from './selection.js';

export interface Retiring {
  readonly force: boolean;
  /** Destroys Flux on these clusters, or plans to. */
  readonly perform: (waves: readonly Wave<Member>[]) => Promise<Outcome[]>;
  /** Called when the files of `member` stay in Git, because the clusters in `users` still sync them. */
  readonly onKept: (member: Member, users: readonly string[]) => void;
}

/**
 * Retires the selected clusters, the last wave first. A shared Flux folder is deleted with its last cluster, in a second
 * round after the others have succeeded: a Flux that was still running would prune the objects in the deleted files.
 */
export async function retire(waves: readonly Wave<Member>[], { force, perform, onKept }: Retiring): Promise<Outcome[]> {
  const reversed = waves.toReversed();
  const order = reversed.flatMap(({ clusters }) => clusters.map(({ name }) => name));
  const positions = new Map(order.map((name, position) => [name, position]));
  const isLastUser = ({ name, sharesFolderWith }: Member): boolean => {
    const others = sharesFolderWith().map((other) => positions.get(other) ?? Infinity);
    return others.length > 0 && Math.max(...others) < (positions.get(name) ?? 0);
  };

  const round = async (isIn: (member: Member) => boolean, gone: ReadonlySet<string>): Promise<Outcome[]> => {
    const retiring = (member: Member): Member => {
      const { spec } = member;
      const users = member.sharesFolderWith().filter((name) => !gone.has(name));
      const staying = isLastUser(member) ? users : users.filter((name) => !positions.has(name));
      if (spec.install.deleteGitManifests && staying.length > 0) onKept(member, staying);
      // A `force` that is set in the fleet file for a takeover must not turn off the checks for a wrong cluster.
      const install = {
        ...spec.install,
        force,
        deleteGitManifests: spec.install.deleteGitManifests && users.length === 0,
      };
      return { ...member, spec: { ...spec, install } };
    };
    const chosen = reversed.map((wave) => ({ ...wave, clusters: wave.clusters.filter(isIn).map(retiring) }));
    return chosen.some(({ clusters }) => clusters.length > 0) ? perform(chosen) : [];
  };
  const first = await round((member) => !isLastUser(member), new Set());
  return [...first, ...(await round(isLastUser, new Set(first.filter(isSuccess).map(({ cluster }) => cluster.name))))];
}
