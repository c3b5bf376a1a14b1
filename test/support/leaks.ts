import { mkdtemp, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { outputOf } from '../lab/processes.js';

/** The names of the markers that a text holds: as they are, URL-encoded, in hexadecimal or inside base64. */
export function markersIn(text: string, markers: Readonly<Record<string, string>>) {
  const found = Object.entries(markers).filter(([, marker]) => spellings(marker).some((form) => text.includes(form)));
  return found.map(([name]) => name).sort();
}

function spellings(marker: string) {
  // What precedes a text shifts its base64, and the characters at both ends depend on its neighbours.
  const inBase64 = ['', '.', '..'].flatMap((before) =>
    (['base64', 'base64url'] as const).map((kind) =>
      Buffer.from(before + marker)
        .toString(kind)
        .slice(4, -4),
    ),
  );
  return [marker, Buffer.from(marker).toString('hex'), ...inBase64].flatMap((form) => [form, encodeURIComponent(form)]);
}

/** Every file under a folder, with its path. */
export async function textUnder(folder: string) {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return (await Promise.all(paths.map(async (path) => `${path}\n${await readFile(path, 'latin1')}`))).join('\n');
}

/** A PATH that holds only these programs, each of which records its arguments. No other can be started by name. */
export async function recordingPath(dir: string, realPath: string, names: readonly string[]) {
  const path = await mkdtemp(join(dir, 'programs-'));
  const log = `${path}.log`;
  await writeFile(log, '');
  for (const name of names) {
    const real = (await outputOf('/bin/sh', ['-c', `command -v ${name}`], { env: { PATH: realPath } })).trim();
    const script = `#!/bin/sh\nprintf '%s\\n' "${name} $*" >>'${log}'\nexec '${real}' "$@"\n`;
    await writeFile(join(path, name), script, { mode: 0o755 });
  }
  return { path, calls: () => readFile(log, 'utf8') };
}
