import type { Member } from './load.js';
import type { Wave } from './selection.js';

/** The selected clusters as a destroy must see them, the last wave first. */
export function forDestroy(
  waves: readonly Wave<Member>[],
  force: boolean,
  onKept: (member: Member) => void,
): Wave<Member>[] {
  const retiring = (member: Member): Member => {
    const { spec, sharesFolderWith } = member;
    if (spec.install.deleteGitManifests && sharesFolderWith.length > 0) onKept(member);
    // A `force` that the file has for a takeover must not turn off the checks for a wrong cluster.
    const install = {
      ...spec.install,
      force,
      deleteGitManifests: spec.install.deleteGitManifests && sharesFolderWith.length === 0,
    };
    return { ...member, spec: { ...spec, install } };
  };
  return waves.toReversed().map((wave) => ({ ...wave, clusters: wave.clusters.map(retiring) }));
}
