import { requiredComponents } from '../spec/flux.js';
import { gunzipWithin } from '../support/bounded.js';
import { FluxstrapError, messageOf } from '../support/errors.js';
import { type Release, rbacFile } from './release.js';
import { otherSources } from './release-file.js';

/** A real archive has about ten entries, and 400 KiB in them. */
const maxEntries = 1000;
const maxBytes = 32 * 1024 * 1024;

const requiredFiles = [rbacFile, ...requiredComponents.map((component) => `${component}.yaml`)];
const topLevelYaml = /^(?:\.\/)?(\w[\w.-]*\.yaml)$/;

/** Reads a release archive in memory. Only ordinary YAML files at its top level count. */
export async function unpackRelease(version: string, archive: Buffer, name: string): Promise<Release> {
  try {
    const files = await readFiles(await decompress(archive));
    const missing = requiredFiles.filter((file) => !files.get(file));
    if (missing.length > 0) throw new Error(`It lacks ${missing.join(', ')} at its top level.`);
    return { version, files };
  } catch (cause) {
    const summary = `${name} is not an archive of Flux's manifests`;
    throw new FluxstrapError('manifests', { summary, detail: messageOf(cause), remedy: otherSources }, { cause });
  }
}

async function decompress(archive: Buffer): Promise<Buffer> {
  if (!isGzip(archive)) throw new Error('It is not compressed with gzip. A login page may have come in its place.');
  const tar = await gunzipWithin(archive, maxBytes);
  if (!tar) throw new Error(`It unpacks to more than ${maxBytes / 1024 / 1024} MiB.`);
  // The parser would undo a second layer by itself, beyond our limit.
  if (isGzip(tar)) throw new Error('It is compressed twice.');
  return tar;
}

async function readFiles(tar: Buffer): Promise<Map<string, string>> {
  const { Parser } = await import('tar/parse');
  const files = new Map<string, string>();
  let entries = 0;
  return new Promise((resolve, reject) => {
    const parser = new Parser({
      strict: true,
      brotli: false,
      zstd: false,
      onReadEntry(entry) {
        if (++entries > maxEntries) return parser.abort(new Error(`It has more than ${maxEntries} entries.`));
        const name = entry.type === 'File' ? topLevelYaml.exec(entry.path)?.[1] : undefined;
        if (name) {
          const parts: Buffer[] = [];
          entry.on('end', () => files.set(name, Buffer.concat(parts).toString()));
          entry.on('data', (part) => parts.push(part));
        }
        entry.resume();
      },
    });
    parser.on('error', reject).on('end', () => resolve(files));
    parser.end(tar);
  });
}

function isGzip(content: Buffer): boolean {
  return content[0] === 0x1f && content[1] === 0x8b;
}
