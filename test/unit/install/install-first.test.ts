import { expect, test } from 'vitest';
import { dryRunDiff, plainText } from '../../../src/cli/diff/dry-run-diff.js';
import { noDifference } from '../../../src/flux/compare.js';
import { memorySources } from '../../../src/flux/memory.js';
import { emptyPlan } from '../../../src/install/model/step.js';
import { probeInstallFirst } from '../../../src/install/probe/install-first.js';
import { dryRun } from '../../../src/install/run/dry-run.js';
import { base, encoded, factsOf } from './facts.js';

const operation = { signal: new AbortController().signal, report: () => {} };
const settings = (token) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'network', namespace: 'kube-system' },
  data: { token },
});
const given = (kind) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name: 'vars', namespace: 'flux-system' },
  data: kind === 'Secret' ? encoded({ token: 'new-token' }) : { token: 'new-token' },
});
const network = (kind) => ({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata: { name: 'network', namespace: 'flux-system' },
  spec: {
    path: './network',
    prune: true,
    sourceRef: { kind: 'GitRepository', name: 'flux-system' },
    postBuild: { substituteFrom: [{ kind, name: 'vars' }] },
  },
});

/** The diff of a dry run that changes a ConfigMap, whose Kustomization reads its variables from a `kind`. */
async function diffWithVariablesFrom(kind) {
  const facts = await factsOf({ empty: true, options: { installFirst: ['Kustomization/flux-system/network'] } });
  const live = [settings('old-token'), given(kind)];
  const cluster = {
    get: async (ref) => live.find((each) => each.kind === ref.kind && each.metadata.name === ref.metadata.name),
    list: async () => [],
    servedKind: async () => undefined,
  };
  const files = {
    'clusters/prod/network.yaml': JSON.stringify(network(kind)),
    'network/settings.yaml': JSON.stringify(settings(`\${token}`)),
  };
  const sources = memorySources([{ url: base.git.url, ref: 'refs/heads/main', files }]);
  const after = await probeInstallFirst({ cluster, operation }, facts, [], { before: sources, after: sources });
  const planned = {
    facts,
    plan: { ...emptyPlan, after },
    forecast: noDifference,
    files: { before: new Map(), after: new Map() },
    describeChanges: () => [],
  };
  return plainText(dryRunDiff(await dryRun({ operation, spec: facts.spec, plan: async () => planned }, {})));
}

test("a dry run hides a Secret's variables in the objects that are installed first", async () => {
  const diff = await diffWithVariablesFrom('Secret');
  expect(diff).toContain('data.token');
  expect(diff).not.toMatch(/(old|new)-token/);
});

test("it shows a ConfigMap's variables", async () => {
  expect(await diffWithVariablesFrom('ConfigMap')).toContain('new-token');
});
