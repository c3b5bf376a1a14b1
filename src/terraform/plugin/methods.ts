import type { MessageInitShape, MessageShape } from '@bufbuild/protobuf';
import { valueAt } from '../../support/data.js';
import { decodeObject, decodeSavedState, encodeObject } from './codec.js';
import { conform } from './conform.js';
import { decodeMemory, decodePriorMemory, destroyNoteIn, encodeMemory, withDestroyNote } from './memory.js';
import { Problem } from './problem.js';
import type * as wire from './protocol.generated.js';
import { describeIdentities, describeProvider } from './schema.js';
import type { Attributes, Block, Call, DataSource, Provider, Resource, Stored } from './types.js';
import { isKnown, type ObjectValue } from './value.js';

type Rpcs = typeof wire.Provider.method;
export type MethodName = keyof Rpcs;
export type Request<Name extends MethodName> = MessageShape<Rpcs[Name]['input']>;
type Response<Name extends MethodName> = MessageInitShape<Rpcs[Name]['output']>;

export type Methods = {
  readonly [Name in MethodName]: (request: Request<Name>, call: Call) => Promise<Response<Name> | undefined>;
};

/** The responses to send with the diagnostics after a failure. The other methods send only the diagnostics. */
export const afterFailure: { readonly [Name in MethodName]?: (request: Request<Name>) => Response<Name> } = {
  // Terraform saves what a failed apply returns. The prior state of a create is null, so nothing is tainted.
  applyResourceChange: ({ priorState, plannedMemory }) => ({
    state: priorState,
    memory: encodeMemory(decodeMemory(plannedMemory)),
  }),
};

/** Translates each method of the protocol for the provider. */
export function createMethods(provider: Provider, stop: () => void): Methods {
  const resourceNamed = (typeName: string): Resource => find(provider.resources, 'resource type', typeName);
  const dataSourceNamed = (typeName: string): DataSource => find(provider.dataSources, 'data source', typeName);

  return {
    getProviderSchema: async () => describeProvider(provider),
    getResourceIdentitySchemas: async () => describeIdentities(provider),
    validateProviderConfig: async ({ config }, call) => void provider.validate(unpack(config, provider), call),
    configureProvider: async ({ config }, call) => void provider.configure(unpack(config, provider), call),
    stopProvider: async () => void stop(),

    async validateDataResourceConfig({ typeName, config }, call) {
      const source = dataSourceNamed(typeName);
      source.validate(unpack(config, source), call);
    },

    async readDataSource(request, call) {
      const source = dataSourceNamed(request.typeName);
      const config = unpack(request.config, source);
      return { state: pack({ ...config, ...(await source.read(config, call)) }, source) };
    },

    async validateResourceConfig(request, call) {
      const resource = resourceNamed(request.typeName);
      const config = unpack(request.config, resource);
      if (!request.capabilities?.writeOnly) refuseWriteOnly(config, resource.attributes, [], call);
      resource.validate(config, call);
    },

    async upgradeResourceState(request, call) {
      const resource = resourceNamed(request.typeName);
      if (request.version > resource.schemaVersion) {
        throw new Problem({
          summary: 'The state was written by a newer version of this provider',
          detail: `It has version ${request.version} of the schema of ${request.typeName}, and this provider knows up to version ${resource.schemaVersion}. Upgrade the provider.`,
        });
      }
      return {
        state: pack(resource.upgrade(decodeSavedState(request.state?.json, resource.attributes), call), resource),
      };
    },

    async moveResourceState(request) {
      const resource = resourceNamed(request.typeName);
      const { sourceProviderAddress: providerAddress, sourceTypeName: typeName } = request;
      const schemaVersion = Number(request.sourceVersion);
      const read = (attributes: Attributes): Stored => ({
        state: decodeSavedState(request.sourceState?.json, attributes),
        memory: decodeMemory(request.sourceMemory),
      });
      const moved = resource.move({ providerAddress, typeName, schemaVersion, read });
      if (!moved) {
        throw new Problem({
          summary: `The state of ${typeName} cannot be moved to ${request.typeName}`,
          detail: `This provider does not take over states of ${typeName} with schema version ${schemaVersion} from ${providerAddress}. Use a removed block and an import block instead.`,
        });
      }
      return packStored(moved, resource);
    },

    async importResourceState({ id, identity, typeName }, call) {
      const resource = resourceNamed(typeName);
      const target = decodeObject(identity?.value?.msgpack, resource.identity.attributes) ?? id;
      return { resources: [{ typeName, ...packStored(await resource.import(target, call), resource) }] };
    },

    async readResource(request, call) {
      const resource = resourceNamed(request.typeName);
      const stored = unpackPrior(request.state, request.memory, resource);
      if (!stored) return { state: request.state };
      return packStored(await resource.read(stored, call), resource);
    },

    async planResourceChange(request, call) {
      const resource = resourceNamed(request.typeName);
      const config = decodeObject(request.config?.msgpack, resource.attributes);
      const prior = unpackPrior(request.priorState, request.priorMemory, resource);
      if (!config) {
        const note = prior && (await resource.planDestroy?.(prior, call));
        return { state: pack(undefined, resource), memory: withDestroyNote(request.priorMemory, note) };
      }
      const { state, memory, replace } = await resource.plan({ config, prior }, call);
      return {
        state: pack(state, resource),
        // A replacement is planned a second time as a create, and that plan's memory is what its destroy gets.
        // So the prior memory is passed on even where there is no prior state.
        memory: encodeMemory(memory, decodePriorMemory(request.priorMemory)),
        identity: packIdentity({ state, memory }, resource),
        replace: replace.map((attributeName) => ({ steps: [{ attributeName }] })),
      };
    },

    async applyResourceChange(request, call) {
      const resource = resourceNamed(request.typeName);
      const prior = unpackPrior(request.priorState, request.plannedMemory, resource);
      const state = decodeObject(request.plannedState?.msgpack, resource.attributes);
      if (!state) {
        if (prior) await resource.destroy(prior, call, destroyNoteIn(request.plannedMemory));
        return { state: pack(undefined, resource) };
      }
      const planned = { state, memory: decodeMemory(request.plannedMemory) };
      return packStored(
        await resource.apply({ config: unpack(request.config, resource), planned, prior }, call),
        resource,
      );
    },
  };
}

function find<T>(types: Readonly<Record<string, T>>, kind: string, typeName: string): T {
  const found = Object.hasOwn(types, typeName) ? types[typeName] : undefined;
  if (found) return found;
  throw new Problem({
    summary: `This provider has no ${kind} ${typeName}`,
    detail: `It has ${Object.keys(types).join(', ')}.`,
  });
}

function refuseWriteOnly(config: ObjectValue, attributes: Attributes, parent: readonly string[], call: Call): void {
  for (const [name, { writeOnly, nested }] of Object.entries(attributes)) {
    const path = [...parent, name];
    if (writeOnly && (valueAt(config, ...path) ?? null) !== null) {
      call.diagnose({
        severity: 'error',
        summary: `${path.join('.')} is write-only, which this version of Terraform does not support`,
        detail: 'Use Terraform or OpenTofu 1.11 or later, or leave the attribute out.',
        path,
      });
    } else if (nested) refuseWriteOnly(config, nested, path, call);
  }
}

type Packed = Pick<wire.PackedValue, 'msgpack'>;

function unpack(config: Packed | undefined, { attributes }: Pick<Block, 'attributes'>): ObjectValue {
  return decodeObject(config?.msgpack, attributes) ?? conform({}, attributes);
}

function unpackPrior(packed: Packed | undefined, memory: Uint8Array, { attributes }: Resource): Stored | undefined {
  const state = decodeObject(packed?.msgpack, attributes);
  return state && { state, memory: decodePriorMemory(memory) };
}

function pack(value: ObjectValue | undefined, { attributes }: Pick<Block, 'attributes'>): Packed {
  return { msgpack: encodeObject(value, attributes) };
}

/** Terraform refuses an identity that is not known in the plan of an update. */
function packIdentity(stored: Stored, { identity }: Resource): { value: Packed } | undefined {
  const value = identity.of(stored);
  return value && isKnown(value) ? { value: pack(value, identity) } : undefined;
}

function packStored(
  { state, memory }: Stored,
  resource: Resource,
): { state: Packed; memory: Uint8Array; identity: { value: Packed } | undefined } {
  // Terraform would still save a state with unknown values, as tainted, and destroy the resource on the next run.
  if (!isKnown(state)) {
    throw new Problem({
      summary: 'The provider left a value unknown in the state',
      detail: 'Report this as a bug in the provider.',
    });
  }
  return {
    state: pack(state, resource),
    memory: encodeMemory(memory),
    identity: packIdentity({ state, memory }, resource),
  };
}
