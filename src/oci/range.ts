import compare from 'semver/functions/compare.js';
import { FluxstrapError } from '../support/errors.js';

/**
 * Version ranges as Flux reads them. npm's differ: they lack `!=` and commas, refuse tags such as 2025.01.02, and let
 * a prerelease in only for the very version that the range names, where Flux's `>=1.0.0-0` lets in every one.
 */

interface Version {
  readonly numbers: readonly bigint[];
  /** With its hyphen, or empty. */
  readonly prerelease: string;
}

interface Term extends Version {
  readonly operator: string;
  /** How many of the numbers were given; the others are zero. */
  readonly given: number;
}

const identifiers = String.raw`[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`;
const suffix = String.raw`(-${identifiers})?(?:\+${identifiers})?`;
const tagPattern = new RegExp(String.raw`^v?(\d+(?:\.\d+){0,2})${suffix}$`);
const termPattern = new RegExp(
  String.raw`^(!=|[<>]=?|=[<>]?|~>?|\^|)v?((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2})${suffix}$`,
);
const maxRangeLength = 512;

/** The highest of the tags that are versions in the range. Of equal ones, the first. */
export function highestInRange(tags: readonly string[], range: string): string | undefined {
  return allHighestInRange(tags, range)[0];
}

/** The same, with every tag that is equal to it, as `1.0.0+1` is to `1.0.0+2`. */
export function allHighestInRange(tags: readonly string[], range: string): string[] {
  const alternatives = parseRange(range);
  let best: { tags: string[]; version: Version } | undefined;
  for (const tag of tags) {
    const version = parseTag(tag);
    if (!version || (best && order(version, best.version) < 0)) continue;
    const fits = (terms: readonly Term[]): boolean =>
      (!version.prerelease || terms.some((term) => term.prerelease)) && terms.every((term) => satisfies(version, term));
    if (!alternatives.some(fits)) continue;
    if (best && order(version, best.version) === 0) best.tags.push(tag);
    else best = { tags: [tag], version };
  }
  return best?.tags ?? [];
}

function parseTag(tag: string): Version | undefined {
  const [, numbers, prerelease = ''] = tagPattern.exec(tag) ?? [];
  // Flux asks for two dots, wherever they are.
  const isVersion = numbers && tag.split('.').length > 2 && isValid(prerelease);
  return isVersion ? { numbers: threeNumbers(numbers.split('.')), prerelease } : undefined;
}

function threeNumbers(parts: readonly string[]): bigint[] {
  return [0, 1, 2].map((index) => BigInt(parts[index] ?? 0));
}

function isValid(prerelease: string): boolean {
  return prerelease.length <= 200 && !/(^-|\.)0\d+(\.|$)/.test(prerelease);
}

function parseRange(range: string): Term[][] {
  const invalid = (): FluxstrapError =>
    new FluxstrapError('invalid-input', {
      summary: `${JSON.stringify(range.slice(0, maxRangeLength))} is not a version range that Flux reads`,
      remedy: `Write it like ">=1.2.0 <2", in at most ${maxRangeLength} characters.`,
    });
  if (range.length > maxRangeLength) throw invalid();
  const parseTerm = (text: string): Term => {
    const [, operator = '', numbers, prerelease = ''] = termPattern.exec(text) ?? [];
    if (!numbers || !isValid(prerelease)) throw invalid();
    const parts = numbers
      .replace(/\.?[xX*].*/, '')
      .split('.')
      .filter(Boolean);
    return { operator, prerelease, given: parts.length, numbers: threeNumbers(parts) };
  };
  return range.split('||').map((alternative) =>
    alternative
      .replace(/([^\s,]+)\s+-\s+/g, '>=$1 <=')
      .replace(/([<>=~^])\s+/g, '$1')
      .trim()
      .split(/\s*,\s*|\s+/)
      .map(parseTerm),
  );
}

function satisfies(version: Version, term: Term): boolean {
  const { given, numbers } = term;
  const whole = order(version, term);
  const inFirst = (count: number): number => orderOfNumbers(version, term, count);
  const isPartial = given === 1 || given === 2;
  const isNear = whole >= 0 && ((!isPartial && !numbers.some(Boolean)) || inFirst(Math.min(given, 2)) === 0);
  switch (term.operator) {
    case '>=':
    case '=>':
      return whole >= 0;
    case '<':
      return whole < 0;
    case '>':
      return (isPartial ? inFirst(given) : whole) > 0;
    case '<=':
    case '=<':
      return (given === 3 ? whole : inFirst(given || 2)) <= 0;
    case '!=':
      return isPartial ? inFirst(given) !== 0 || (given === 2 && version.prerelease !== term.prerelease) : whole !== 0;
    case '^':
      return whole >= 0 && inFirst(Math.min(numbers.findIndex(Boolean) + 1 || 3, given || 3)) === 0;
    case '~':
    case '~>':
      return isNear;
    default:
      return given === 3 ? whole === 0 : isNear;
  }
}

function order(a: Version, b: Version): number {
  return orderOfNumbers(a, b, 3) || compare(`0.0.0${a.prerelease}`, `0.0.0${b.prerelease}`);
}

function orderOfNumbers(a: Version, b: Version, count: number): number {
  const differences = a.numbers.slice(0, count).map((number, index) => number - (b.numbers[index] ?? 0n));
  return Math.sign(Number(differences.find(Boolean) ?? 0));
}
