import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isStandalone } from '../../support/executable.js';
import type { Command, Invocation } from '../command.js';

export const providerInstall: Command = {
  name: 'provider install',
  summary: 'Make the provider available to Terraform and OpenTofu.',
  flags: {
    dir: {
      type: 'string',
      option: 'dir',
      doc: 'The filesystem mirror to install into. If unset, the plugin folder that Terraform and OpenTofu search by default.',
    },
    source: {
      type: 'string',
      option: 'source',
      default: 'fluxstrap/flux',
      doc: "The provider's source address. With fluxcd/flux, it replaces that provider for the configuration in the current folder.",
    },
    'provider-version': {
      type: 'string',
      option: 'providerVersion',
      doc: "The version to install the provider as, for a configuration that pins one. If unset, fluxstrap's own version, or 1.99.0 with --source fluxcd/flux.",
    },
  },
  async run({ flags, terminal }: Invocation): Promise<void> {
    const { installProvider } = await import('../../terraform/install.js');
    const { nodeProvider, standaloneProvider } = await import('../../terraform/provider-files.js');
    // The bundle is one flat folder, so this module is in the same folder as the provider.
    const here = dirname(fileURLToPath(import.meta.url));

    const [dir, source, providerVersion] = ['dir', 'source', 'provider-version'].map((name) => flags[name]?.toString());
    const write = isStandalone ? standaloneProvider() : await nodeProvider(here);
    for (const folder of await installProvider(write, { dir, source, providerVersion })) {
      terminal.show({ type: 'done', message: `Installed ${folder}` });
    }
  },
};
