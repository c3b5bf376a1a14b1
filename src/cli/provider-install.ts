import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Command, Invocation } from './command.js';

export const providerInstall: Command = {
  name: 'provider install',
  summary: 'Make the provider fluxstrap/flux available to Terraform and OpenTofu.',
  flags: {
    dir: { type: 'string', option: 'dir', doc: 'The filesystem mirror to fill; else the one that both read unasked.' },
  },
  async run({ flags, terminal }: Invocation): Promise<void> {
    const { installProvider } = await import('../terraform/install.js');
    // The bundle is one flat folder, so any of its modules lies beside the provider.
    const distDir = dirname(fileURLToPath(import.meta.url));
    const folders = await installProvider({ dir: flags.dir === undefined ? undefined : String(flags.dir), distDir });
    for (const folder of folders) terminal.show({ type: 'done', message: `Installed ${folder}` });
  },
};
