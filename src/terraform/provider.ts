import type { Engine } from '../install/engine.js';
import { attributesOf } from './attributes.js';
import { bootstrapGit } from './bootstrap-git.js';
import { Connection, providerFields } from './connection.js';
import { manifestsDataSource } from './data-manifests.js';
import { statusDataSource } from './data-status.js';
import { diagnosticsOf } from './diagnostics.js';
import { directInstall } from './direct-install.js';
import type { ResourceKind } from './kind.js';
import type { Provider } from './plugin/types.js';
import { createResource } from './resource.js';

export function createProvider(): Provider {
  let started: Promise<Engine> | undefined;
  const context = {
    connection: new Connection({}),
    // Loaded on first use: Terraform starts the provider three times in a run, and twice only to validate.
    engine: (): Promise<Engine> => (started ??= import('../install/engine.js').then(({ Engine }) => new Engine())),
  };
  const kinds: ResourceKind[] = [bootstrapGit(), directInstall];
  return {
    description: 'Installs Flux CD into Kubernetes clusters, with or without commits to Git, and keeps it installed.',
    attributes: attributesOf(providerFields, { computeDefaults: false }),
    resources: Object.fromEntries(kinds.map((kind) => [kind.typeName, createResource(kind, context, kinds)])),
    dataSources: { flux_manifests: manifestsDataSource(context), flux_status: statusDataSource(context) },
    validate: (config) => new Connection(config).validateWithoutResource(),
    configure(config) {
      const connection = new Connection(config);
      connection.validateWithoutResource();
      context.connection = connection;
    },
    explain: diagnosticsOf,
    close: async () => (await started)?.close(),
  };
}
