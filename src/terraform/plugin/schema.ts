import type { MessageInitShape } from '@bufbuild/protobuf';
import { mapValues } from '../../support/data.js';
import type {
  AttributeSchema,
  IdentitySchemasResponseSchema,
  SchemaResponseSchema,
  SchemaSchema,
} from './protocol.generated.js';
import type { Attributes, Block, Provider } from './types.js';

type AttributeInit = Exclude<MessageInitShape<typeof AttributeSchema>, { $typeName: string }>;

const singleObject = 1;

export function describeProvider(provider: Provider): MessageInitShape<typeof SchemaResponseSchema> {
  return {
    provider: describeBlock(provider, 0),
    resources: mapValues(provider.resources, (resource) => describeBlock(resource, resource.schemaVersion)),
    dataSources: mapValues(provider.dataSources, (source) => describeBlock(source, 0)),
    capabilities: { planDestroy: true, schemaOptional: true, moveState: true },
  };
}

export function describeIdentities({ resources }: Provider): MessageInitShape<typeof IdentitySchemasResponseSchema> {
  return {
    resources: mapValues(resources, ({ identity }) => ({ attributes: describeAttributes(identity.attributes) })),
  };
}

function describeBlock({ description, attributes }: Block, version: number): MessageInitShape<typeof SchemaSchema> {
  return {
    version: BigInt(version),
    block: { description, markdown: true, attributes: describeAttributes(attributes) },
  };
}

function describeAttributes(attributes: Attributes): AttributeInit[] {
  return Object.entries(attributes).map(([name, { type, nested, ...traits }]) => ({
    ...traits,
    name,
    markdown: true,
    ...(type
      ? { type: Buffer.from(JSON.stringify(type)) }
      : { nested: { nesting: singleObject, attributes: describeAttributes(nested ?? {}) } }),
  }));
}
