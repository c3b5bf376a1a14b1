import { namespaceRef, pathOf, sourceOf } from '../../../flux/objects.js';
import { describeOrigin, refOf, secretRefOf, urlOf } from '../../../flux/source/origin.js';
import { numberAt } from '../../../support/data.js';
import type { KubeObject } from '../../../support/kube-object.js';
import { describeObject } from '../../../support/kube-object.js';
import type { Probe } from '../../model/facts.js';
import { unprobed } from '../../model/facts.js';
import { healthOf, isStopped } from '../../model/health.js';
import { isFluxPart, labelOf } from '../../model/parts.js';
import { recordManager, recordOf } from '../../model/record.js';
import type { Plan, Step } from '../../model/step.js';
import { markStep } from '../../model/step.js';
import { missingDrift } from '../../plan/objects.js';
import { planSteps } from '../../plan/plan.js';
import { followsBranch } from '../model/connections.js';
import type { GitFacts } from '../model/facts.js';
import { planHosting } from './hosting.js';
import { dropFormerProvider, planLogin } from './login.js';
import { planProtection } from './protection.js';

export function planBootstrap(facts: GitFacts, probe: Probe = unprobed): Plan {
  const { spec, atHost } = facts;
  const { move, files, message } = facts.draft;
  const { setup, before: hosting } = planHosting(spec, atHost);
  const login = planLogin(facts, probe);
  const commit = files.size > 0 ? { move, files, message } : undefined;
  const closing = recordOf(facts) ? [dropRecord(spec.install.namespace)] : [];
  return planSteps(facts, probe, {
    setup,
    hosting,
    commit,
    isRevised: commit !== undefined || closing.length > 0,
    driftOf: (wanted) => driftOf(wanted, facts),
    login: { ...login, after: [...login.after, ...dropFormerProvider(facts)] },
    record: { closing },
    protection: (isWriting) => planProtection(facts, probe, isWriting),
  });
}

/** The last step of a change-over from a direct install. */
function dropRecord(namespace: string): Step {
  const step = markStep(namespaceRef(namespace), recordManager, {}, 'loses the record of the direct install');
  return { ...step, drift: ['Flux has yet to change over from a direct install'] };
}

/**
 * Why an apply counts as drift, if it does. Most edited fields do not: Flux reverts them by itself, and those that an
 * admission webhook or a patch outside the Flux folder changes would always differ.
 */
export function driftOf(wanted: KubeObject, { spec, install, live }: GitFacts): string[] {
  const found = live.find(wanted);
  const isController = install.controllers.includes(wanted);
  const isOwn = isFluxPart(wanted) || isController || wanted === install.source || wanted === install.root;
  if (!found) return isOwn ? [missingDrift(wanted, live.terminating)] : [];
  if (isController) return controllerDrift(wanted, found, followsBranch(spec.git, install.source));
  if (wanted === install.source) return sourceDrift(wanted, found);
  return wanted === install.root ? rootDrift(wanted, found) : [];
}

function controllerDrift(wanted: KubeObject, found: KubeObject, syncsBranch: boolean): string[] {
  const name = describeObject(found);
  if (isStopped(found) && numberAt(wanted, 'spec', 'replicas') !== 0) return [`${name} is scaled to zero`];
  const [version, inGit] = [labelOf(found, 'version'), labelOf(wanted, 'version')];
  return version === inGit || !syncsBranch ? [] : [`${name} is of Flux ${version}, but Git holds ${inGit}`];
}

function sourceDrift(wanted: KubeObject, found: KubeObject): string[] {
  const name = describeObject(wanted);
  const hasMoved = urlOf(found) !== urlOf(wanted) || refOf(found) !== refOf(wanted);
  const hasOtherSecret = secretRefOf(found)?.metadata.name !== secretRefOf(wanted)?.metadata.name;
  return [
    ...(hasMoved ? [`${name} follows ${describeOrigin(found)}, not ${describeOrigin(wanted)}`] : []),
    ...(hasOtherSecret && healthOf(found).state === 'failed'
      ? [`${name} fails with another Secret than Git names`]
      : []),
  ];
}

function rootDrift(wanted: KubeObject, found: KubeObject): string[] {
  const [name, source] = [describeObject(wanted), describeObject(sourceOf(found))];
  return [
    ...(pathOf(found) === pathOf(wanted) ? [] : [`${name} syncs ./${pathOf(found)}, not ./${pathOf(wanted)}`]),
    ...(source === describeObject(sourceOf(wanted)) ? [] : [`${name} reads from ${source}`]),
  ];
}
