import { seconds } from './format.js';
import type { Race } from './row.js';

const width = 760;
const margin = 24;
const barsLeft = 120;
const longestBar = 480;
const top = 88;
const groupHeight = 76;
const barHeight = 16;

/** Light and dark. The chart brings its own background, so it reads well on a page of the other theme too. */
const colours = {
  paper: ['#ffffff', '#0d1117'],
  ink: ['#1f2328', '#e6edf3'],
  note: ['#59636e', '#9198a1'],
  ours: ['#0969da', '#4493f8'],
  peer: ['#818b98', '#6e7681'],
} as const;

/** Pairs of bars on one linear scale. Every bar carries its name and figure, so that nothing depends on colour. */
export function chart(races: readonly Race[]): string {
  const height = top + races.length * groupHeight;
  const slowest = Math.max(...races.flatMap(({ ours, peer }) => [ours, peer]));
  const dark = Object.entries(colours).map(([name, [, colour]]) => `.${name} { fill: ${colour} }`);
  const description = races.map(
    (race) => `${race.label}: fluxstrap ${seconds(race.ours)}, ${race.peerName} ${peerTime(race)}.`,
  );
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" aria-labelledby="title description" font-family="Helvetica, Arial, sans-serif" font-size="13">`,
    '<title id="title">Time to finish: fluxstrap and the tools that it replaces</title>',
    `<desc id="description">${description.join(' ')}</desc>`,
    `<style>@media (prefers-color-scheme: dark) { ${dark.join(' ')} }</style>`,
    `<rect width="${width}" height="${height}" rx="8" ${paint('paper')}/>`,
    `<text x="${margin}" y="36" font-size="18" font-weight="bold" ${paint('ink')}>Time to finish</text>`,
    `<text x="${margin}" y="56" ${paint('note')}>Seconds on one linear scale. Shorter is better.</text>`,
    ...races.flatMap((race, index) => group(race, top + index * groupHeight, longestBar / slowest)),
    '</svg>\n',
  ].join('\n');
}

function group(race: Race, y: number, pixelsPerSecond: number): string[] {
  const bar = (colour: 'ours' | 'peer', at: number, name: string, figure: string): string[] => {
    const length = Math.max(2, Math.round(race[colour] * pixelsPerSecond));
    const baseline = at + barHeight - 3;
    return [
      `<text x="${margin}" y="${baseline}" ${paint('note')}>${name}</text>`,
      `<rect x="${barsLeft}" y="${at}" width="${length}" height="${barHeight}" ${paint(colour)}/>`,
      `<text x="${barsLeft + length + 8}" y="${baseline}" ${paint('ink')}>${figure}</text>`,
    ];
  };
  return [
    `<text x="${margin}" y="${y + 4}" font-weight="bold" ${paint('ink')}>${race.label}</text>`,
    ...bar('ours', y + 13, 'fluxstrap', seconds(race.ours)),
    ...bar('peer', y + 17 + barHeight, race.peerName, peerTime(race)),
  ];
}

function peerTime({ peer, isPeerDone }: Race): string {
  return `${isPeerDone ? '' : 'not done in '}${seconds(peer)}`;
}

function paint(name: keyof typeof colours): string {
  return `class="${name}" fill="${colours[name][0]}"`;
}
