import { loadAll } from 'js-yaml';
import { expect } from 'vitest';
import { isAccountedFor, modelledKinds } from '../../src/flux/fields.js';

/** Holds the model's table against every field of `spec`, at every version, in the CRDs of a release. */
export function expectFieldsAccountedFor(files: ReadonlyMap<string, string>) {
  const leavesOf = (schema, path: string[]): string[] => {
    const properties = Object.entries((schema.items ?? schema).properties ?? {});
    return properties.length > 0
      ? properties.flatMap(([name, inner]) => leavesOf(inner, [...path, name]))
      : [path.join('.')];
  };
  const definitions = [...files.values()]
    .flatMap((text) => loadAll(text))
    .filter((each) => each?.kind === 'CustomResourceDefinition' && /^(source|kustomize|helm)\./.test(each.spec.group));
  expect(definitions.length).toBeGreaterThanOrEqual(7);
  for (const { spec } of definitions) {
    const { kind } = spec.names;
    expect(modelledKinds).toContain(kind);
    const fields = spec.versions.flatMap(({ schema }) => leavesOf(schema.openAPIV3Schema.properties.spec, []));
    expect(
      fields.filter((path) => !isAccountedFor(kind, path)),
      kind,
    ).toEqual([]);
  }
}
