import { kustomizationFile } from '../spec/flux.js';
import { cleanPath } from '../spec/repository-path.js';
import { textAt } from '../support/data.js';
import { sha256 } from '../support/digest.js';
import { isImported } from './imported.js';
import type { Stored } from './plugin/types.js';
import type { ObjectValue } from './plugin/value.js';
import { filesOf } from './repository-files.js';

/**
 * Git may hold a `kustomization_override` that the state lacks, if its apply failed after the push or its removal
 * awaits review. Digests of the last few overrides, in the private state, distinguish it from a user's edit.
 */

const maxRemembered = 8;

export function rememberOverrides(config: ObjectValue, stored: Stored | undefined): Stored['memory'] {
  const recent = [textAt(config, 'kustomization_override'), overrideOf(stored)].flatMap((text) =>
    text ? digestOf(text) : [],
  );
  const digests = [...new Set([...recent, ...(stored?.memory.overrides?.split(' ') ?? [])])].slice(0, maxRemembered);
  return digests.length > 0 ? { overrides: digests.join(' ') } : {};
}

/** The kustomization.yaml that was last seen in Git if it is an override, and else the state's override. */
export function formerOverrideOf(stored: Stored | undefined): string | undefined {
  const folder = ['path', 'namespace'].map((name) => textAt(stored?.state, name) ?? '');
  const inGit = filesOf(stored).get(cleanPath(...folder, kustomizationFile));
  return inGit !== undefined && stored?.memory.overrides?.includes(digestOf(inGit)) ? inGit : overrideOf(stored);
}

/** An imported file may well be the user's own edit, which we must neither reset nor delete. */
export function overrideOf(stored: Stored | undefined): string | undefined {
  return isImported(stored) ? undefined : textAt(stored?.state, 'kustomization_override');
}

function digestOf(text: string): string {
  return sha256(text).slice(0, 32);
}
