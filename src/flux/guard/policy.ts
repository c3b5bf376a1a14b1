import type { Guard } from '../../spec/guard.js';
import type { KubeObject } from '../../support/kube-object.js';
import { groupOf } from '../../support/kube-object.js';
import { helmCharts, helmRecordPrefix, helmReleases, isApplier, statefulSets } from '../objects.js';
import type { GroupKind } from './rules.js';
import { approval, guardedKinds, policies, policyRef, settingsMark } from './rules.js';

/** The deletion guard, as admission policies. Their expressions are CEL, of no later Kubernetes than 1.30. */

const quoted = (value: unknown): string => JSON.stringify(value);
const all = (...conditions: readonly string[]): string => conditions.map((each) => `(${each})`).join(' && ');
const any = (...conditions: readonly string[]): string => conditions.map((each) => `(${each})`).join(' || ');
const approvalOf = `oldObject.metadata.?annotations[?${quoted(approval)}].orValue('')`;

/** The policies and their bindings. `namespace` is Flux's, and `accounts` are the user names of its controllers. */
export function guardPolicies(guard: Guard, namespace: string, accounts: readonly string[]): KubeObject[] {
  // A tenant's account has no uid only when a controller impersonates it. With a token of its own, it is not Flux.
  const isImpersonated = all(
    "request.userInfo.username.startsWith('system:serviceaccount:')",
    "request.userInfo.?uid.orValue('') == ''",
  );
  const byFlux = { name: 'flux', expression: any(`request.userInfo.username in ${quoted(accounts)}`, isImpersonated) };
  const { name } = policyRef(namespace).metadata;
  return [
    ...bound({ name, annotations: { [settingsMark]: quoted(guard) } }, dataRules(guard, byFlux)),
    ...bound({ name: `fluxstrap-helm-guard-${namespace}` }, failedReleaseRules(byFlux)),
  ];
}

function bound(metadata: KubeObject['metadata'], rules: object): KubeObject[] {
  const binding = { policyName: metadata.name, validationActions: ['Deny'] };
  return [
    { ...policies, metadata, spec: { failurePolicy: 'Fail', ...rules } },
    { ...policies, kind: `${policies.kind}Binding`, metadata: { name: metadata.name }, spec: binding },
  ];
}

/** The API server's defaults are written out, so that the stored policy equals ours. */
function matching(resourceRules: readonly object[], objectSelector: object = {}): object {
  return { matchPolicy: 'Equivalent', namespaceSelector: {}, objectSelector, resourceRules };
}

function rule(operation: string, apiGroups: readonly string[], resources: readonly string[]): object {
  return { apiGroups, apiVersions: ['*'], operations: [operation], resources, scope: '*' };
}

function dataRules(guard: Guard, byFlux: object): object {
  const kinds = guardedKinds(guard);
  const appliers = kinds.filter(({ group, kind }) =>
    isApplier({ apiVersion: `${group}/v1`, kind, metadata: { name: '' } }),
  );
  const exempt = guard.exempt.map((pattern) => pattern.replaceAll('*', '[^_]*')).join('|');
  const isExempt = (id: string): string =>
    exempt
      ? `${id}.matches(${quoted(`^((${exempt})_|_(${exempt})__Namespace$)`)}) && (!${id}.startsWith('_') || ${id}.endsWith('__Namespace'))`
      : 'false';
  const hasKind = (id: string, among: readonly GroupKind[]): string =>
    `${quoted(among.map(({ group, kind }) => `_${group}_${kind}`))}.exists(ending, ${id}.endsWith(ending))`;
  const data = kinds.filter((each) => !appliers.includes(each));
  const isData = (id: string): string => all(hasKind(id, data), `!(${isExempt(id)})`);

  const variables = {
    kind: 'request.kind.kind',
    home: "oldObject.metadata.?namespace.orValue('')",
    // As in Flux's inventories.
    id: "variables.home + '_' + oldObject.metadata.name + '_' + request.kind.group + '_' + variables.kind",
    pattern: "variables.kind + '/' + (variables.home == '' ? '' : variables.home + '/') + oldObject.metadata.name",
    // A policy sees one object, so it cannot look into the appliers in an inventory. Nor has an old HelmRelease one.
    holdsData: `oldObject.?status.?inventory.hasValue()
      ? oldObject.status.inventory.?entries.orValue([]).exists(entry, ${all(hasKind('entry.id', kinds), `!(${isExempt('entry.id')})`)})
      : variables.kind == 'HelmRelease' && oldObject.?status.?history.hasValue()`.replace(/\s+/g, ' '),
  };
  const deletesItsObjects = all(
    '!oldObject.spec.?suspend.orValue(false)',
    any(
      "variables.kind == 'HelmRelease'",
      "oldObject.spec.?deletionPolicy.orValue('MirrorPrune') == 'MirrorPrune' ? oldObject.spec.prune : oldObject.spec.deletionPolicy != 'Orphan'",
    ),
  );
  const deletion = any(
    all(isData('variables.id'), `!oldObject.metadata.name.startsWith(${quoted(helmRecordPrefix)})`),
    all(hasKind('variables.id', appliers), deletesItsObjects, 'variables.holdsData'),
  );
  const update = any(
    all(
      "variables.kind == 'HelmRelease'",
      'oldObject.?status.?history.orValue([]).size() > 0',
      reinstalls,
      'variables.holdsData',
    ),
    all("variables.kind == 'HelmChart'", renamesChart),
    all("variables.kind == 'OCIRepository'", namesOtherChart),
    all("variables.kind == 'StatefulSet'", scalesClaimsAway),
  );
  return {
    matchConstraints: matching([
      // The settings name kinds, and a rule would need their plurals.
      rule('DELETE', [...new Set(kinds.map(({ group }) => group))], ['*']),
      rule('UPDATE', [groupOf(helmReleases)], ['helmreleases']),
      rule('UPDATE', [groupOf(helmCharts)], ['helmcharts/status', 'ocirepositories']),
      rule('UPDATE', [groupOf(statefulSets)], ['statefulsets']),
    ]),
    matchConditions: [
      byFlux,
      {
        name: 'unapproved',
        expression: `oldObject != null && ${approvalOf} != 'true' && !has(oldObject.metadata.deletionTimestamp)`,
      },
    ],
    variables: Object.entries(variables).map(([name, expression]) => ({ name, expression })),
    validations: [
      denial(all("request.operation == 'DELETE'", deletion), 'deletion'),
      denial(
        all(
          "request.operation == 'UPDATE'",
          `${approvalOf} != 'update'`,
          `!(${isExempt('variables.id')}) || variables.kind == 'HelmRelease'`,
          update,
        ),
        'update',
      ),
    ],
  };
}

/** `held.ts` reads these words back. The reason is not Invalid, to which `spec.force` would answer by deleting the object. */
function denial(condition: string, what: 'deletion' | 'update'): object {
  const parts = [
    quoted(`The deletion guard holds the ${what} of `),
    'variables.pattern',
    quoted(', since data may be lost. Revert the commit, or run `fluxstrap approve '),
    'variables.pattern',
    quoted(`\`, or annotate it and any data that it has applied with ${approval}=true.`),
  ];
  return { expression: `!(${condition})`, reason: 'Forbidden', messageExpression: parts.join(' + ') };
}

const specOf = (side: string, path: string): string => `${side}.spec${path.replace(/\w+/g, '?$&')}.orValue('')`;
const changes = (path: string): string => `${specOf('object', path)} != ${specOf('oldObject', path)}`;
const lastPart = (text: string): string => `${text}.replace('/', ' ').trim().split(' ')`;
const baseName = (text: string): string => `${lastPart(text)}[${lastPart(text)}.size() - 1]`;
const installed = 'oldObject.status.history[0]';
const wantedNamespace = (field: string): string => `object.spec.?${field}.orValue(object.metadata.namespace)`;
const wantedName =
  "object.spec.?releaseName.orValue((has(object.spec.targetNamespace) ? object.spec.targetNamespace + '-' : '') + object.metadata.name)";
const wantedChart = `object.spec.?chartRef.?name.orValue(${baseName(specOf('object', '.chart.spec.chart'))})`;

/** A chart's name is known only once it is fetched, so a new reference passes only if it has the name of the installed chart. */
const reinstalls = any(
  all(any(changes('.releaseName'), changes('.targetNamespace')), `${wantedName} != ${installed}.name`),
  all(changes('.targetNamespace'), `${wantedNamespace('targetNamespace')} != ${installed}.namespace`),
  all(
    changes('.storageNamespace'),
    `${wantedNamespace('storageNamespace')} != oldObject.status.?storageNamespace.orValue('')`,
  ),
  all(
    any(changes('.chart.spec.chart'), changes('.chartRef.name'), changes('.chartRef.namespace')),
    `${wantedChart} != ${installed}.chartName`,
    // If the strategy came with the new chart, a revert would take both back, and so reinstall.
    any(
      ...['object', 'oldObject'].map(
        (side) => `${specOf(side, '.upgrade.chartNameChangeStrategy')} != 'InPlaceUpdate'`,
      ),
    ),
  ),
);

/**
 * A new name in Chart.yaml uninstalls the release with no update to it, so the HelmChart must not publish that chart.
 * Where a HelmRelease has asked for another chart, that update has been judged already.
 */
const renamesChart = all(
  "oldObject.?status.?observedChartName.orValue('') != ''",
  "object.?status.?observedChartName.orValue('') != oldObject.status.observedChartName",
  any(
    'oldObject.status.observedGeneration == oldObject.metadata.generation',
    "!oldObject.metadata.?labels[?'helm.toolkit.fluxcd.io/name'].hasValue()",
  ),
);

const namesOtherChart = all(
  `${specOf('oldObject', '.layerSelector.mediaType')}.contains('helm.chart')`,
  `${baseName('object.spec.url')} != ${baseName('oldObject.spec.url')}`,
);

const scalesClaimsAway = all(
  `${specOf('object', '.persistentVolumeClaimRetentionPolicy.whenScaled')} == 'Delete'`,
  'object.spec.replicas < oldObject.spec.replicas',
);

/**
 * Remediation uninstalls a failed release. If the guard holds that, a release stored as `uninstalling` would stay stuck,
 * but one that is still `failed` is upgraded by the next commit. Helm ignores this denial, and so is not hindered by it.
 */
function failedReleaseRules(byFlux: object): object {
  return {
    matchConstraints: matching([rule('UPDATE', [''], ['secrets'])], {
      matchLabels: { owner: 'helm', status: 'uninstalling' },
    }),
    matchConditions: [byFlux],
    validations: [
      {
        expression: "oldObject.metadata.?labels.?status.orValue('') != 'failed'",
        reason: 'Forbidden',
        message: 'The deletion guard keeps a failed release on record until it is uninstalled.',
      },
    ],
  };
}
