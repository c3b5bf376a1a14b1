import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from './files.js';

const licenseFileName = /^(licen[cs]e|copying|notice)/i;

/** Our licence, and those of the packages that these bundled files come from. */
export function licenseText(inputs: readonly string[]): string {
  const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  return [
    section('fluxstrap', read(join(projectRoot, 'LICENSE'))),
    section('The manifests of Flux', 'Copyright the Flux authors. Apache-2.0, as above.'),
    ...[...packages].sort().map((folder) => packageSection(join(projectRoot, folder))),
  ].join('');
}

export function section(title: string, text: string): string {
  return `${title}\n${'='.repeat(title.length)}\n\n${text.trim()}\n\n`;
}

/** The texts of the licence files in a folder. */
export function licensesIn(folder: string): string[] {
  const files = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
  const names = files.map(({ name }) => name).filter((name) => licenseFileName.test(name));
  return names.sort().map((name) => read(join(folder, name)));
}

function packageSection(folder: string): string {
  const { name, version, license } = JSON.parse(read(join(folder, 'package.json'))) as Record<string, string>;
  return section(`${name} ${version} (${license}), bundled unchanged`, licensesIn(folder).join('\n') || `${license}`);
}

function read(path: string): string {
  return readFileSync(path, 'utf8').replaceAll('\r\n', '\n');
}
