import { componentFields, resolveManifests } from '../spec/direct.js';
import type { Fields } from '../spec/field.js';
import { defaultFluxVersion } from '../spec/flux.js';
import { checkedFields } from '../spec/read-fields.js';
import { attributesOf, optionsOf, withDefaults } from './attributes.js';
import type { ProviderContext } from './kind.js';
import type { DataSource } from './plugin/types.js';
import { isKnown } from './plugin/value.js';
import { output, readTimeout } from './resource-schema.js';
import { controlsOf } from './state.js';

// `decryptionSecret` needs a sync, which these manifests lack, and `manifestsPath` is deprecated.
const { decryptionSecret: _, manifestsPath: __, ...options } = componentFields;
const fields = {
  ...options,
  version: {
    ...options.version,
    doc: `The Flux release, \`latest\`, or a semver range, for its lowest version. If unset, ${defaultFluxVersion}.`,
  },
  timeouts: readTimeout,
} as const satisfies Fields;

/** The data source flux_manifests. */
export function manifestsDataSource(context: ProviderContext): DataSource {
  const inputs = attributesOf(fields, { computeDefaults: true, derived: ['version'] });
  return {
    description: "Renders Flux's manifests and lists their images, for mirrors and policy checks. It needs no cluster.",
    attributes: {
      ...inputs,
      release: output('string', 'The release that `version` stands for.'),
      text: output(
        'string',
        'The manifests, as YAML. Without presets and patches, what `flux install --export` prints.',
      ),
      images: output(['list', 'string'], 'Every container image in the manifests, in order.'),
    },
    validate(config) {
      checkedFields(fields, optionsOf(fields, config));
      if (isKnown(config)) resolveManifests(optionsOf(options, config));
    },
    async read(config, call) {
      const spec = resolveManifests(optionsOf(options, config));
      const { version, text, images } = await (await context.engine()).renderManifests(
        spec,
        controlsOf(config, 'read', call),
      );
      // Terraform requires configured values to be returned unchanged.
      return { ...withDefaults(fields, config), version: config.version ?? version, release: version, text, images };
    },
  };
}
