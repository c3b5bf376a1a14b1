// The entry of the compiled executable, which is the provider or the CLI according to its file name.
import { basename } from 'node:path';

if (basename(process.execPath).startsWith('terraform-provider-')) await import('./terraform/main.js');
else await import('./cli/main.js');
