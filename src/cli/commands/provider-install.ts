import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isStandalone } from '../../support/executable.js';
import type { Command, Invocation } from '../command.js';

export const providerInstall: Command = {
  name: 'provider install',
  summary: 'Make the provider available to Terraform and OpenTofu.',
  flags: {
    dir: { type: 'string', option: 'dir', doc: 'The filesystem mirror to fill; else one that both read unasked.' },
    source: {
      type: 'string',
      option: 'source',
      default: 'fluxstrap/flux',
      doc: 'The address to install it under. With fluxcd/flux, it stands in for that provider in the configuration in this folder.',
    },
    'provider-version': {
      type: 'string',
      option: 'providerVersion',
      doc: 'The version to install it as, where a configuration pins one. Else its own, or 1.99.0 as fluxcd/flux.',
    },
  },
  async run({ flags, terminal }: Invocation): Promise<void> {
    const { installProvider } = await import('../../terraform/install.js');
    const { nodeProvider, standaloneProvider } = await import('../../terraform/provider-files.js');
    // The bundle is one flat folder, so any of its modules lies beside the provider.
    const here = dirname(fileURLToPath(import.meta.url));

    const [dir, source, providerVersion] = ['dir', 'source', 'provider-version'].map((name) => flags[name]?.toString());
    const write = isStandalone ? standaloneProvider() : await nodeProvider(here);
    for (const folder of await installProvider(write, { dir, source, providerVersion })) {
      terminal.show({ type: 'done', message: `Installed ${folder}` });
    }
  },
};
