import type { ValidateFunction } from 'ajv';
import { isRecord, listAt, mapValues, textAt, valueAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { groupOf, versionOf } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import { crds } from './objects.js';
import { hasPlaceholder } from './placeholders.js';

/** Checks Flux's objects against the schemas in their CRDs, as the API server would. It does not evaluate CEL rules. */

const maxComplaints = 5;

export class Schemas {
  readonly #validators = new Map<string, Promise<ValidateFunction>>();
  readonly #texts = new WeakMap<object, string>();

  /** What the API server would object to. Unless `isExact`, the CRD may be older than the cluster's. */
  async complaintsOf(object: KubeObject, crd: KubeObject, isExact: boolean): Promise<string[]> {
    const version = listAt(crd, 'spec', 'versions').find(
      (each) => textAt(each, 'name') === versionOf(object) && valueAt(each, 'served'),
    );
    const schema = valueAt(version, 'schema', 'openAPIV3Schema', 'properties', 'spec');
    if (!isRecord(schema)) return isExact && !version ? [`${object.apiVersion} is not served`] : [];
    const text = remember(this.#texts, schema, () => JSON.stringify(closed(schema)));
    const validate = await remember(this.#validators, text, () => compile(text));
    // The server drops nulls, and the validator writes defaults into its copy.
    validate(JSON.parse(JSON.stringify(object.spec ?? {}), (_, value: unknown) => value ?? undefined));
    const complaints = (validate.errors ?? []).flatMap(({ instancePath, keyword, message, params, data }) => {
      const path = `spec${instancePath.replace(/\/(\d+)(?=\/|$)/g, '[$1]').replaceAll('/', '.')}`;
      if (keyword === 'additionalProperties')
        return isExact ? `${path}.${params.additionalProperty} is not a known field` : [];
      if (typeof data === 'string' && hasPlaceholder(data)) return [];
      return `${path} ${message}${keyword === 'enum' ? `: ${params.allowedValues.join(', ')}` : ''}`;
    });
    return complaints.slice(0, maxComplaints);
  }
}

/** The name of the CRD of one of Flux's kinds. */
export function definitionRefOf(object: ObjectRef): ObjectRef {
  return { ...crds, metadata: { name: `${object.kind.toLowerCase().replace(/y$/, 'ie')}s.${groupOf(object)}` } };
}

async function compile(schema: string): Promise<ValidateFunction> {
  // In the bundle, a CommonJS package has only a default export.
  const { Ajv } = (await import('ajv')).default;
  const quickly = { meta: false, validateSchema: false, code: { optimize: false } };
  const lenient = { strict: false, validateFormats: false, unicodeRegExp: false, logger: false } as const;
  return new Ajv({ ...quickly, ...lenient, allErrors: true, useDefaults: true, verbose: true }).compile(
    JSON.parse(schema),
  );
}

/** Flux applies server-side, which refuses a field that the schema lacks. */
function closed(schema: unknown): unknown {
  if (!isRecord(schema)) return schema;
  const { description: _, properties, items, additionalProperties, ...rest } = schema;
  const isOpen = !properties || schema['x-kubernetes-preserve-unknown-fields'] === true;
  return {
    ...rest,
    properties: isRecord(properties) ? mapValues(properties, closed) : undefined,
    items: closed(items),
    additionalProperties: closed(additionalProperties) ?? isOpen,
  };
}
