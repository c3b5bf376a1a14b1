import { basename } from 'node:path';
import { build } from 'esbuild';
import { licenseFiles } from '../src/terraform/provider-files.js';
import { projectRoot } from './files.js';
import { licenseText } from './licenses.js';

// Bundled CommonJS packages load Node's own modules with `require`, which an ES module lacks.
export const requireShim =
  "import { createRequire as createBundleRequire } from 'node:module'; const require = createBundleRequire(import.meta.url);";

/**
 * Bundles the entries, given as output name to source path, into file names and their content.
 * Chunks are named by their content and come before the entries, so writing the files in order never
 * leaves an entry without its chunks. All lie in one folder, which `import.meta.url` therefore names.
 */
export async function bundle(entries: Readonly<Record<string, string>>): Promise<Map<string, string>> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: projectRoot,
    entryPoints: entries,
    outdir: 'dist',
    chunkNames: 'chunk-[hash]',
    write: false,
    metafile: true,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    banner: { js: requireShim },
    // Names stay, for the sake of stack traces.
    minifySyntax: true,
    minifyWhitespace: true,
    logLevel: 'warning',
  });
  const isEntry = (name: string): boolean => Object.hasOwn(entries, basename(name, '.js'));
  const files = outputFiles.map(({ path, text }): [string, string] => [basename(path), text]);
  files.push([licenseFiles.fluxstrap, licenseText(Object.keys(metafile.inputs))]);
  return new Map(files.sort(([a], [b]) => Number(isEntry(a)) - Number(isEntry(b))));
}
