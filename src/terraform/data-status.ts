import type { ClusterStatus, Part } from '../install/engine.js';
import { resolveStatus, statusFields } from '../spec/diagnosis.js';
import type { Fields } from '../spec/field.js';
import { installFields } from '../spec/install.js';
import { checkedFields } from '../spec/read-fields.js';
import { FluxstrapError } from '../support/errors.js';
import { describeObject } from '../support/kube-object.js';
import { attributesOf, optionsOf, withDefaults } from './attributes.js';
import type { ProviderContext } from './kind.js';
import { conform } from './plugin/conform.js';
import type { Attribute, Attributes, DataSource } from './plugin/types.js';
import type { ObjectValue } from './plugin/value.js';
import { output, ownFields, readTimeout } from './resource-schema.js';
import { controlsOf } from './state.js';

const fields = {
  namespace: { ...installFields.namespace, doc: "Flux's namespace." },
  waitFor: statusFields.waitFor,
  kubernetes: ownFields.kubernetes,
  timeouts: readTimeout,
} as const satisfies Fields;

const part = (description: string, more: Attributes): Attribute => ({
  description,
  computed: true,
  nested: {
    name: output('string', "The object's name."),
    ready: output('bool', 'Whether the object is ready.'),
    message: output('string', "The object's status message."),
    suspended: output('bool', 'Whether a user has suspended the object.'),
    ...more,
  },
});

const outputs: Attributes = {
  health: output('string', '`healthy`, `unhealthy`, or `absent` if the namespace has no Flux.'),
  problems: output(['list', 'string'], 'The reasons why Flux is not healthy.'),
  version: output('string', 'The newest Flux release that a controller runs.'),
  images: output(['map', 'string'], 'The image of each controller, by the name of its Deployment.'),
  source: part('The source of the root Kustomization, if there is one.', {
    kind: output('string', 'GitRepository, OCIRepository or Bucket.'),
    url: output('string', "The source's URL, without credentials."),
    revision: output('string', 'The revision that the source last fetched.'),
  }),
  root: part('The root Kustomization, if there is one.', {
    path: output('string', 'The folder that the root Kustomization applies.'),
    revision: output('string', 'The revision that the root Kustomization last applied.'),
  }),
  failing: output(
    ['map', 'string'],
    'The failing Kustomizations and HelmReleases under the root Kustomization, each with its message. They affect `health` only through `wait_for`.',
  ),
  attention: output(
    ['map', 'string'],
    'Every Kustomization, HelmRelease and source that is `failed`, `suspended` or `behind` its source, each with that word.',
  ),
};

/** The data source flux_status. An unhealthy or absent Flux is a result, not an error. */
export function statusDataSource(context: ProviderContext): DataSource {
  return {
    description: 'Reads the health, release and synced revision of the Flux in a cluster, however it was installed.',
    attributes: { ...attributesOf(fields, { computeDefaults: true }), ...outputs },
    validate: (config) => void checkedFields(fields, optionsOf(fields, config)),
    async read(config, call) {
      const values = withDefaults(fields, config);
      const connection = context.connection.forResource(values, { usesGit: false });
      if (!connection.isKnown) {
        throw new FluxstrapError('invalid-input', {
          summary: 'flux_status cannot be read while the provider block is not known',
          remedy:
            'Give it a depends_on for the resource that creates the cluster, so that it is read during the apply.',
        });
      }
      const spec = resolveStatus({
        kubernetes: connection.options().kubernetes,
        namespace: values.namespace,
        waitFor: optionsOf(fields, config).waitFor,
      });
      const status = await (await context.engine()).clusterStatus(spec, controlsOf(values, 'read', call));
      return { ...values, ...outputsOf(status) };
    },
  };
}

function outputsOf(status: ClusterStatus): ObjectValue {
  const named = (part: Part | undefined): object | undefined =>
    part && { ...part, name: part.ref.metadata.name, kind: part.ref.kind };
  const images = Object.fromEntries(
    status.controllers.flatMap(({ ref, image }) => (image ? [[ref.metadata.name, image]] : [])),
  );
  const failing = Object.fromEntries(status.failing.map(({ ref, message }) => [describeObject(ref), message]));
  const attention = Object.fromEntries(status.attention.map(({ ref, state }) => [describeObject(ref), state]));
  return conform(
    { ...status, images, source: named(status.source), root: named(status.root), failing, attention },
    outputs,
  );
}
