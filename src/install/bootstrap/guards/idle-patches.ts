import { idlePatches } from '../../../manifests/patch-targets.js';
import { listAt } from '../../../support/data.js';
import { unlessInvalid } from '../../../support/errors.js';
import { parseYaml } from '../../../support/yaml.js';
import type { Finding } from '../../model/finding.js';
import { warning } from '../../model/finding.js';
import type { GitFacts } from '../model/facts.js';
import { filePaths, objectsIn } from '../render/files.js';

/** Warns of a patch in the Flux folder's kustomization that changes nothing, since its target fits no object. */
export function* guardIdlePatches({ spec: { install }, draft, committed }: GitFacts): Iterable<Finding> {
  const path = filePaths(install).kustomization;
  const [kustomization] = unlessInvalid(() => parseYaml(draft.wanted.get(path) ?? '', path)) ?? [];
  const patches = listAt(kustomization, 'patches');
  if (idlePatches(patches, committed.objects).length === 0) return;
  // A patch may have renamed or deleted its target. Parsing is slow, so the files are read only now.
  const unpatched = [...draft.wanted.keys()].flatMap((file) => (file === path ? [] : objectsIn(draft.wanted, file)));
  const idle = idlePatches(patches, [...committed.objects, ...unpatched]);
  if (idle.length === 0) return;
  const field = install.kustomizationOverride === undefined ? undefined : 'kustomizationOverride';
  yield warning({
    summary: `${field ? `\`${field}\`` : path} has a target that fits no object, in patch ${idle.join(' and ')}`,
    remedy: 'Correct the target, or remove the patch.',
    field,
  });
}
