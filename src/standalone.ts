// The entry of the compiled executable, which is the provider or the CLI according to its file name.
import { basename } from 'node:path';
import { executablePath } from './support/executable.js';

if (basename(executablePath()).startsWith('terraform-provider-')) await import('./terraform/main.js');
else await import('./cli/main.js');
