import { expect, test } from 'vitest';
import { planBootstrap } from '../../../src/install/bootstrap/plan/plan.js';
import { unprobed } from '../../../src/install/model/facts.js';
import { stepsOf } from '../../../src/install/model/step.js';
import { forReviewer } from '../../../src/install/run/reader.js';
import { rightsFor } from '../../../src/install/steps/table.js';
import { isFluxKind } from '../../../src/support/kube-object.js';
import { factsOf } from './facts.js';

const newLogin = { options: { git: { http: { username: 'deploy', password: 'new' } } } };
const exceptFlux = ({ ref }) => !isFluxKind(ref);

test.each([
  ['may write nothing', newLogin, () => true, true],
  ["may write nothing, on a cluster without Flux's kinds", { empty: true }, exceptFlux, true],
  ["may write only Flux's kinds", newLogin, exceptFlux, false],
])('whether a user who %s is taken for a reviewer', async (_, change, lacks, isReviewer) => {
  const plan = planBootstrap(await factsOf(change), unprobed);
  const lackingRights = stepsOf(plan).flatMap(rightsFor).filter(lacks);
  expect(lackingRights).not.toEqual([]);
  const probe = forReviewer({ ...unprobed, lackingRights }, plan, () => {});
  expect(probe.lackingRights).toEqual(isReviewer ? [] : lackingRights);
});
