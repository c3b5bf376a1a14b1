import { appFiles, clusterFiles, clusterFolder, deployment, type File } from './fleet-files.js';
import type { Scale } from './scale.js';

/** The fleet repository's history, as input for `git fast-import`. Equal arguments give equal commits. */

/** A prime, so that releases visit every app, and neighbouring commits touch different folders. */
const stride = 7919;
const firstCommitAt = Date.UTC(2020, 0, 1) / 1000;
/** The number of a commit that is newer than those of any history. */
const afterHistory = 400_000;

export function firstCommit({ clusters, apps }: Scale, components: string): string {
  const parts = [`blob\nmark :1\n${data(components)}`, header(0, 'Start the fleet')];
  for (let index = 0; index < clusters; index++) {
    parts.push(`M 100644 :1 ${clusterFolder(index)}/flux-system/gotk-components.yaml\n`);
    parts.push(...clusterFiles(index).map(change));
  }
  for (let index = 0; index < apps; index++) parts.push(...appFiles(index).map(change));
  return parts.join('');
}

/** Takes a branch of `from` commits to `to`. Each commit gives one app a new image. */
export function releases({ apps }: Scale, from: number, to: number): string {
  const parts: string[] = [];
  for (let number = from; number < to; number++) {
    const app = (number * stride) % apps;
    parts.push(header(number, `Release app-${app}`));
    if (number === from) parts.push('from refs/heads/main^0\n');
    parts.push(change(deployment(app, number)));
  }
  return parts.join('');
}

/** Replaces the branch with one commit that holds `tree`. */
export function onlyCommit(tree: string): string {
  return `${header(0, 'Start the fleet')}M 040000 ${tree} ""\n`;
}

/** One commit. Without `parent` it is the branch's first. */
export function commitOn(branch: string, files: readonly File[], parent?: string): string {
  const start = `${header(afterHistory, 'Change the fleet', branch)}${parent ? `from refs/heads/${parent}^0\n` : ''}`;
  const marks = new Map([...new Set(files.map(([, text]) => text))].map((text, index) => [text, index + 1]));
  const blobs = [...marks].map(([text, mark]) => `blob\nmark :${mark}\n${data(text)}`);
  return [...blobs, start, ...files.map(([path, text]) => `M 100644 :${marks.get(text)} ${path}\n`)].join('');
}

function header(number: number, message: string, branch = 'main'): string {
  const committer = `Release Bot <bot@example.com> ${firstCommitAt + number * 300} +0000`;
  return `commit refs/heads/${branch}\ncommitter ${committer}\n${data(message)}`;
}

function change([path, text]: File): string {
  return `M 100644 inline ${path}\n${data(text)}`;
}

function data(text: string): string {
  return `data ${Buffer.byteLength(text)}\n${text}\n`;
}
