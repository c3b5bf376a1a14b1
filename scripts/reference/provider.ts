import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Attribute, Attributes, ValueType } from '../../src/terraform/plugin/types.js';
import { createProvider } from '../../src/terraform/provider.js';
import { projectRoot } from '../files.js';
import { generatedNote, page, table } from './markdown.js';

// These pages name the guides and do not link to them: no link into another folder works on GitHub and in both registries.
const choice =
  'Use `flux_bootstrap_git` for a bootstrap, in which Flux manages itself from Git. Use `flux_install` for a ' +
  'direct install, which makes no commits. Of the guides, read "Start" first.';
const terms = 'The guide "Start" defines root, forecast, bootstrap and direct install.';

/** The provider's pages, at the paths where the registries look for them. */
export function providerPages(): Record<string, string> {
  const { description, attributes, resources, dataSources } = createProvider();
  const fileOf = (name: string): string => `${name.replace(/^flux_/, '')}.md`;
  const resourcePages = Object.entries(resources).map(([name, resource]) => [
    `docs/resources/${fileOf(name)}`,
    page([
      ...opening(`${name} (Resource)`, resource.description),
      name === 'flux_install' ? example('oci') : "The provider's page has an example.",
      terms,
      ...sections(resource.attributes),
      '## Import',
      `The ID is Flux's namespace: \`terraform import ${name}.this flux-system\`. Terraform 1.12 and later also take an identity:`,
      terraform(
        `import {\n  to       = ${name}.this\n  identity = { config_path = "~/.kube/config", config_context = "staging" }\n}`,
      ),
      tableOf(resource.identity.attributes),
    ]),
  ]);
  const dataPages = Object.entries(dataSources).map(([name, source]) => [
    `docs/data-sources/${fileOf(name)}`,
    page([...opening(`${name} (Data Source)`, source.description), ...sections(source.attributes)]),
  ]);
  return {
    'docs/index.md': page([
      ...opening('The flux provider', description),
      choice,
      example('token'),
      ...sections(attributes),
    ]),
    ...Object.fromEntries([...resourcePages, ...dataPages]),
  };
}

function example(name: string): string {
  return terraform(readFileSync(join(projectRoot, 'examples', name, 'main.tf'), 'utf8').trim());
}

function terraform(text: string): string {
  return `\`\`\`terraform\n${text}\n\`\`\``;
}

function opening(title: string, description: string): string[] {
  const frontMatter = `---\npage_title: ${JSON.stringify(title)}\ndescription: ${JSON.stringify(description)}\n---`;
  return [frontMatter, generatedNote, `# ${title}`, description];
}

/** A table for these attributes, and one for each that is nested in them. */
function sections(attributes: Attributes, path: readonly string[] = []): string[] {
  const entries = Object.entries(attributes);
  return [
    path.length > 0 ? `### \`${path.join('.')}\`` : '## Schema',
    tableOf(attributes),
    ...entries.flatMap(([name, { nested }]) => {
      if (!nested) return [];
      const [twin] = entries.find(([, other]) => isDeepStrictEqual(other.nested, nested)) ?? [name];
      if (twin === name) return sections(nested, [...path, name]);
      return [`### \`${[...path, name].join('.')}\``, `The same attributes as \`${[...path, twin].join('.')}\`.`];
    }),
  ];
}

function tableOf(attributes: Attributes): string {
  const rows = Object.entries(attributes).map(([name, each]) => [`\`${name}\``, traitsOf(each), each.description]);
  return table(['Attribute', 'Type', 'Meaning'], rows);
}

function traitsOf({ type, required, optional, sensitive, deprecated, writeOnly }: Attribute): string {
  const flags = { required, 'read-only': !required && !optional, sensitive, 'write-only': writeOnly, deprecated };
  const traits = Object.entries(flags).flatMap(([trait, applies]) => (applies ? trait : []));
  return [type ? typeName(type) : 'object', ...traits].join(', ');
}

function typeName(type: ValueType): string {
  return typeof type === 'string' ? type : `${type[0]}(${typeName(type[1])})`;
}
