import type { DryRun, ObjectChange } from '../../install/engine.js';
import { Masks } from '../../manifests/masks.js';
import { escapeInvisible } from '../../support/wording.js';
import { fileViews } from './file-views.js';
import { objectView } from './object-views.js';
import { type Line, unified } from './unified.js';

/** The changes that a run would make in Git, in the cluster and at the Git host, with secrets masked. */
export function dryRunDiff({
  files,
  objects,
  deletions,
  contents,
}: Pick<DryRun, 'files' | 'objects' | 'deletions' | 'contents'>): Line[] {
  const { before, after, changes, fillsFromSecret } = contents;
  if (files.length + objects.length === 0) return [];
  const masks = new Masks();
  const views = [...fileViews(before, after, masks).values()];
  const isPublic = (text: string): boolean =>
    !fillsFromSecret || views.some((view) => view.before?.includes(text) || view.after?.includes(text));
  const shown = changes.map((change) => ({ change, view: objectView(change, masks, isPublic) }));
  const atHost = objects.filter((name) => !changes.some((change) => change.name === name));

  const { move } = contents;
  const inGit = [
    ...(move ? [`~ ${move.from} moves to ${move.to}, with all that it holds`] : []),
    ...files.filter((path) => !views.some(({ name }) => name === path)).map((path) => `~ ${path}`),
  ];

  const blocks: Line[][] = [
    section(
      'In Git:',
      inGit.map((text) => ({ text, colour: 'yellow' })),
    ),
    ...views.filter(({ name }) => files.includes(name)).map((view) => unified('git', view)),
    ...shown.flatMap(({ view }) => (view ? [unified('cluster', view)] : [])),
    section(
      'In the cluster:',
      shown.flatMap(({ change, view }) => (view ? [] : changeLine(change))),
    ),
    section(
      'Flux will then delete:',
      deletions.map((name) => ({ text: `- ${name}`, colour: 'red' })),
    ),
    section(
      'At the Git host:',
      atHost.map((name) => ({ text: `~ ${name}`, colour: 'yellow' })),
    ),
  ];
  return blocks
    .flatMap((block): Line[] => (block.length > 0 ? [...block, { text: '' }] : []))
    .map((line) => ({ ...line, text: escapeInvisible(masks.finish(line.text)) }));
}

/** The diff without its colours. */
export function plainText(lines: readonly Line[]): string {
  return lines.map(({ text }) => text).join('\n');
}

function section(title: string, lines: readonly Line[]): Line[] {
  return lines.length > 0 ? [{ text: title, colour: 'bold' }, ...lines] : [];
}

function changeLine({ name, action, why }: ObjectChange): Line {
  if (action === 'create') return { text: `+ ${name}`, colour: 'green' };
  if (action === 'delete') return { text: `- ${name}${why ? `, ${why}` : ''}`, colour: 'red' };
  return { text: `~ ${name} ${why}`, colour: 'yellow' };
}
