import { secretRefOf } from '../../flux/source/origin.js';
import { textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import type { Facts, Probe } from '../model/facts.js';
import { isReady } from '../model/health.js';
import { isRequired } from '../model/roots.js';
import type { WantedSecret } from '../model/secret.js';
import type { Step } from '../model/step.js';
import { only } from '../model/step.js';

/** A login that the run overwrites while a source works with it. */
export interface ReplacedLogin {
  /** The live source. */
  readonly source: KubeObject;
  readonly former: KubeObject;
  readonly secret: WantedSecret;
}

export function replacedLogin({ install, live }: Facts, steps: readonly Step[]): ReplacedLogin | undefined {
  const source = install.source && live.find(install.source);
  const ref = source && secretRefOf(source);
  const write = only('write-secret', steps).find((step) => ref && objectId(step.ref) === objectId(ref));
  // A key or a token that the run registers, or shows to the user, cannot work until then.
  const registers = steps.some(
    (step) => step.do === 'show-key' || (step.do === 'host' && step.change.do.startsWith('add-')),
  );
  return source && write?.live && isReady(source) && !registers
    ? { source, former: write.live, secret: write.secret }
    : undefined;
}

/** Lets Flux try a new login that this machine could not. */
export function confirmLogin(facts: Facts, steps: readonly Step[], { newLogin }: Probe): Step[] {
  const { install, live } = facts;
  const replaced = replacedLogin(facts, steps);
  if (!replaced || newLogin !== undefined) return [];
  const { source, former, secret } = replaced;
  // The former login is of no use with another server or provider.
  const isSame = (field: string): boolean =>
    (textAt(source, 'spec', field) ?? 'generic') === (textAt(install.source, 'spec', field) ?? 'generic');
  const isRunning = install.controllers.filter(isRequired).every((each) => isReady(live.find(each)));
  if (!isRunning || !['url', 'endpoint', 'provider'].every(isSame)) return [];
  return [
    {
      do: 'confirm-login',
      ref: source,
      former,
      keys: Object.keys(secret.data),
      starting: 'Waiting for the new login to work',
    },
  ];
}
