import { snakeCase } from '../../spec/field.js';
import { isRecord, textAt } from '../../support/data.js';
import { parseJson } from '../../support/json.js';
import { type KubeObject, objectId } from '../../support/kube-object.js';
import { printable } from '../../support/wording.js';
import type { Facts } from '../model/facts.js';
import { runningVersion } from '../model/parts.js';
import { settingsRef } from '../model/record.js';

/** Options whose values are not shown, because they are long or may hold a secret. */
const unshown = /^(patches|controllers\.|sync\.(certificateAuthority|knownHosts|username|verify\.publicKey))/;

/** The release, and each option in which a direct install differs from its last run. */
export function changedOptions({ spec, install, live, version }: Facts): string[] {
  const ref = settingsRef(spec.install.namespace);
  const running = runningVersion(live.controllers) ?? 'none';
  const found = live.find(ref);
  const [old, next] = [optionsIn(found), optionsIn(install.objects.find((each) => objectId(each) === objectId(ref)))];
  const lines = [...new Set(found ? [...old.keys(), ...next.keys()] : [])].flatMap((name) => {
    const [from = 'none', to = 'none'] = [old.get(name), next.get(name)];
    if (from === to || name === 'version') return [];
    return `${snakeCase(name)}: ${unshown.test(name) ? 'changed' : `${from} -> ${to}`}`;
  });
  return [...(running === version ? [] : [`Flux: ${running} -> ${version}`]), ...lines].map(printable);
}

/** The recorded options, keyed by their dotted paths. */
function optionsIn(settings: KubeObject | undefined): Map<string, string> {
  const flatten = (value: unknown, path: readonly string[]): [string, string][] =>
    isRecord(value)
      ? Object.entries(value).flatMap(([name, item]) => flatten(item, [...path, name]))
      : [[path.join('.'), [value].flat().toSorted().join(', ') || 'none']];
  return new Map(flatten(parseJson(textAt(settings, 'data', 'settings') ?? '{}') ?? {}, []));
}
