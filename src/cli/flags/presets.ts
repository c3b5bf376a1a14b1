import { type Field, snakeCase } from '../../spec/field.js';
import { presetFields } from '../../spec/presets.js';
import { isRecord } from '../../support/data.js';
import { invalidInput } from '../../support/errors.js';
import { parseYaml } from '../../support/yaml.js';
import { type Flags, flagFor } from '../command.js';

export const presetFlags: Flags = {
  multitenant: flagFor(presetFields, 'multitenant'),
  openshift: flagFor(presetFields, 'openshift'),
  size: flagFor(presetFields, 'size'),
  shards: flagFor(presetFields, 'shards'),
  'decryption-secret': flagFor(presetFields, 'decryptionSecret'),
  controllers: {
    type: 'string',
    option: 'controllers',
    isFile: true,
    parse: parseControllers,
    doc: `${presetFields.controllers.doc} It is YAML, with the keys of Terraform's attribute.`,
  },
};

function parseControllers(text: string): unknown {
  const source = 'The file of --controllers';
  const [settings, ...others] = parseYaml(text, source);
  if (isRecord(settings) && others.length === 0) return withOptionNames(presetFields.controllers, settings);
  throw invalidInput(
    `${source} must be one YAML document that holds a mapping`,
    'Write it like `source: { args: [--concurrent=8] }`.',
  );
}

/** Renames snake-case keys to option names. Unknown keys are kept, so that validation reports them. */
function withOptionNames(field: Field | undefined, value: unknown): unknown {
  if (field?.type !== 'group' || !isRecord(value)) return value;
  const entries = Object.entries(value).map(([key, inner]) => {
    const [name = key, member] = Object.entries(field.fields).find(([each]) => snakeCase(each) === key) ?? [];
    return [name, withOptionNames(member, inner)];
  });
  return Object.fromEntries(entries);
}
