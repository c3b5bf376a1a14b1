import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type { Files } from '../install/engine.js';
import { isRecord, valueAt } from '../support/data.js';
import { sha256 } from '../support/digest.js';
import { parseJson } from '../support/json.js';
import type { Stored } from './plugin/types.js';
import type { ObjectValue } from './plugin/value.js';

/**
 * A plan looks at neither Git nor the cluster, so it needs the texts that the refresh saw. Where
 * `repository_files` holds only their digests, the private state holds the texts, compressed.
 */

const maxBytes = 256 * 1024 * 1024;

/** The value of `repository_files`, in the format that `values` names. */
export function formatFiles(values: ObjectValue, files: Files): Record<string, string> {
  const format = (text: string): string => (keepsDigests(values) ? `sha256:${sha256(text)}` : text);
  return Object.fromEntries([...files].map(([path, text]) => [path, format(text)]));
}

/** Adds the files' texts to the private state if `repository_files` holds only digests, and otherwise removes them. */
export function withFileTexts(memory: Stored['memory'], values: ObjectValue, files: Files): Stored['memory'] {
  const { files: _, ...rest } = memory;
  if (!keepsDigests(values)) return rest;
  const json = JSON.stringify(Object.fromEntries([...files].sort(([a], [b]) => (a < b ? -1 : 1))));
  // The default quality takes a hundred times as long, to save a tenth.
  const packed = brotliCompressSync(json, { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } });
  return { ...rest, files: packed.toString('base64') };
}

/** The texts that the last refresh or apply saw. */
export function filesOf(stored: Stored | undefined): Files {
  const files =
    stored && keepsDigests(stored.state) ? unpack(stored.memory) : valueAt(stored?.state, 'repository_files');
  return new Map(isRecord(files) ? Object.entries(files).map(([path, text]) => [path, String(text)]) : []);
}

function keepsDigests(values: ObjectValue): boolean {
  return values.repository_files_format === 'digest';
}

/** Unreadable texts are ignored: the state is a cache, and the next refresh restores them. */
function unpack({ files = '' }: Stored['memory']): unknown {
  try {
    return parseJson(brotliDecompressSync(Buffer.from(files, 'base64'), { maxOutputLength: maxBytes }));
  } catch {
    return undefined;
  }
}

/** The paths that a plan does not show as unchanged. Undefined if `repository_files` is unknown or null. */
export function changedPaths(prior: ObjectValue, planned: ObjectValue): string[] | undefined {
  const [before, after] = [prior.repository_files, planned.repository_files];
  if (!isRecord(before) || !isRecord(after)) return undefined;
  return Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
}
