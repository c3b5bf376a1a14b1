import { attributesOf } from './attributes.js';
import { BootstrapGit } from './bootstrap-git.js';
import { Connection, providerFields } from './connection.js';
import { diagnosticsOf } from './diagnostics.js';
import type { Provider } from './plugin/types.js';

export function createProvider(): Provider {
  const bootstrapGit = new BootstrapGit();
  return {
    description: 'Installs Flux CD into Kubernetes clusters from Git, and keeps it installed.',
    attributes: attributesOf(providerFields, { computeDefaults: false }),
    resources: { flux_bootstrap_git: bootstrapGit },
    validate: (config) => new Connection(config).validateWithoutResource(),
    configure: (config) => bootstrapGit.connect(new Connection(config)),
    explain: diagnosticsOf,
    close: () => bootstrapGit.close(),
  };
}
