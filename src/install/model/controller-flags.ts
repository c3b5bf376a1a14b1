import { presetsIn } from '../../manifests/presets/record.js';
import { listAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { containerOf, labelOf } from './parts.js';

/** Reads from a controller's flags which objects it reconciles, and with what rights. */

/** The last value wins, as it does in the controller. A flag without a value is `true`. */
export function flagOf(controller: KubeObject, name: string): string | undefined {
  const args = listAt(containerOf(controller), 'args').map(String);
  const index = args.findLastIndex((arg) => arg === `--${name}` || arg.startsWith(`--${name}=`));
  const [arg, next = '-'] = [args[index], args[index + 1]];
  if (arg?.includes('=')) return arg.slice(name.length + 3);
  return arg && (next.startsWith('-') ? 'true' : next);
}

/** Whether any argument of the controller contains this text, as `--feature-gates` would. */
export function hasFeatureGate(controller: KubeObject, gate: string): boolean {
  return listAt(containerOf(controller), 'args').join().includes(gate);
}

/** The account that an object runs as when it names none. Without one, it has the controller's own rights. */
export function defaultAccountOf(controller: KubeObject): string | undefined {
  return flagOf(controller, 'default-service-account') || undefined;
}

export function deniesCrossNamespace(controller: KubeObject): boolean {
  return /^(1|t|true)$/i.test(flagOf(controller, 'no-cross-namespace-refs') ?? '');
}

export function selectorOf(controller: KubeObject): string {
  return flagOf(controller, 'watch-label-selector') ?? '';
}

/** Whether the controller's namespace and label selector match the object. Its kind is not checked. */
export function watches(controller: KubeObject, { metadata }: KubeObject): boolean {
  const isLocal = /^(0|f|false)$/i.test(flagOf(controller, 'watch-all-namespaces') ?? '');
  if (isLocal && metadata.namespace !== controller.metadata.namespace) return false;
  return matchesSelector(selectorOf(controller), metadata.labels ?? {});
}

/**
 * Whether `multitenant` is being turned on or off. Comparing the flags alone is not enough: if a patch outside the Flux
 * folder sets them, they always differ.
 */
export function togglesMultitenant(wanted: readonly KubeObject[], running: readonly KubeObject[]): boolean {
  const applierIn = (controllers: readonly KubeObject[]): KubeObject | undefined =>
    controllers.find((each) => labelOf(each, 'component') === 'kustomize-controller');
  const [next, now] = [applierIn(wanted), applierIn(running)];
  if (!next || !now || defaultAccountOf(next) === defaultAccountOf(now)) return false;
  return presetsIn(wanted).multitenant !== presetsIn(running).multitenant;
}

/** A term that is not understood matches, so that it raises no false alarm. */
function matchesSelector(selector: string, labels: Readonly<Record<string, string>>): boolean {
  return (selector.match(/(?:[^,(]|\([^)]*\))+/g) ?? []).every((term) => {
    const [, not, key, operator, list = ''] =
      /^(!?)\s*([\w./-]+)(?:\s*(==?|!=|in\b|notin\b)(.*))?$/.exec(term.trim()) ?? [];
    if (key === undefined) return true;
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === undefined) return (value === undefined) === (not === '!');
    const isListed = list
      .replace(/[()\s]/g, '')
      .split(',')
      .some((each) => each === value);
    return isListed !== ['!=', 'notin'].includes(operator);
  });
}
