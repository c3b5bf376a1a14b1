import { accessSync, constants } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { type RowName, rowNames } from './row.js';
import { type Scale, scales } from './scale.js';

export interface Options {
  readonly rows: readonly RowName[];
  readonly scale: Scale;
  readonly peerLimit: number;
  readonly provider: string | undefined;
  readonly writes: boolean;
}

export const usage = `Usage: npm run bench -- [--only ROW,...] [--scale small] [--peer-limit SECONDS] [--provider PATH] [--write]
The rows are ${rowNames.join(', ')}.`;

const longestPeerLimit = 3600;

export function readOptions(args: string[]): Options {
  const { values } = parseArgs({
    args,
    options: {
      only: { type: 'string' },
      scale: { type: 'string', default: 'full' },
      'peer-limit': { type: 'string', default: '120' },
      provider: { type: 'string' },
      write: { type: 'boolean', default: false },
    },
  });
  const { scale, write: writes } = values;
  if (scale !== 'full' && scale !== 'small') throw new Error(`--scale is ${scale}, and must be full or small.`);
  if (writes && scale === 'small') throw new Error('--write takes only figures of the full scale. Leave one flag out.');
  const peerLimit = Number(values['peer-limit']);
  if (!(peerLimit > 0 && peerLimit <= longestPeerLimit)) {
    throw new Error(`--peer-limit must be a number of seconds above 0, and at most ${longestPeerLimit}.`);
  }
  const provider = values.provider ? executable('--provider', values.provider, 'a build of fluxcd/flux') : undefined;
  return { rows: chooseRows(values.only, provider), scale: scales[scale], peerLimit, provider, writes };
}

function chooseRows(only: string | undefined, provider: string | undefined): RowName[] {
  if (only === undefined) return rowNames.filter((name) => name !== 'provider' || provider);
  const wanted = only.split(',').map((name) => name.trim());
  const unknown = wanted.find((name) => !rowNames.includes(name as RowName));
  if (unknown !== undefined) throw new Error(`--only names "${unknown}", which is not a row.`);
  if (wanted.includes('provider') && !provider) throw new Error('The row provider needs --provider PATH.');
  return rowNames.filter((name) => wanted.includes(name));
}

function executable(flag: string, given: string, wanted: string): string {
  // npm runs scripts at the root of the package, wherever it was called.
  const path = resolve(process.env.INIT_CWD ?? '.', given);
  try {
    accessSync(path, constants.X_OK);
  } catch {
    throw new Error(`${flag} is ${path}, which is not an executable. Name ${wanted}.`);
  }
  return path;
}
