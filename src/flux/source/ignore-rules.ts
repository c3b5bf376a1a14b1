import { compileGlob } from '../go-glob.js';

/**
 * Flux's ignore rules. They look like Git's, but each is tried on a whole path and the last that matches wins, so a
 * later rule can bring back a file inside an ignored folder.
 */

export interface IgnoreRule {
  /** As written, and where. */
  readonly text: string;
  readonly origin: string;
  readonly keeps: boolean;
  matches(path: string, isFolder: boolean): boolean;
}

const lines = (...names: string[]): string => names.join('\n');

/** Always left out of an artifact. */
export const gitFileRules: readonly IgnoreRule[] = parseIgnoreRules(
  lines('.git/', '.gitignore', '.gitmodules', '.gitattributes'),
  "Flux's own rules",
);

/** Left out only while the source has no rule of its own anywhere. */
export const defaultRules: readonly IgnoreRule[] = parseIgnoreRules(
  lines(
    ...['jpg', 'jpeg', 'gif', 'png', 'wmv', 'flv', 'tar.gz', 'zip'].map((ending) => `*.${ending}`),
    ...['.github/', '.circleci/', '.travis.yml', '.gitlab-ci.yml', 'appveyor.yml', '.drone.yml', 'cloudbuild.yaml'],
    ...['codeship-services.yml', 'codeship-steps.yml', '.goreleaser.yml', '.sops.yaml', '.flux.yaml'],
  ),
  "Flux's default rules",
);

/** The rules of a file in `folder`, which count only below it. */
export function parseIgnoreRules(text: string, origin: string, folder = ''): IgnoreRule[] {
  const prefix = folder && `${folder}/`;
  const written = text.split(/\r?\n/).filter((line) => line.trim() && !line.startsWith('#'));
  return written.map((line) => {
    const rule = line.replace(/^!/, '').replace(/(?<!\\ *) +$/, '');
    const reach = compile(rule.replace(/\/$/, ''));
    // Most paths lack the rule's plain text, which is much quicker to see.
    const plainText = /[[\\]/.test(rule) ? '' : (/[^*?/]+/.exec(rule)?.[0] ?? '');
    return {
      text: line,
      origin,
      keeps: line.startsWith('!'),
      matches(path, isFolder) {
        if (!path.includes(plainText) || !path.startsWith(prefix)) return false;
        const names = path.slice(prefix.length).split('/');
        const covered = reach(names);
        // A rule for folders also covers the files in them.
        return covered > 0 && (isFolder || !rule.endsWith('/') || covered < names.length);
      },
    };
  });
}

/** The rule that leaves a path out, if one does. */
export function hidingRule(rules: readonly IgnoreRule[], path: string, isFolder: boolean): IgnoreRule | undefined {
  const last = rules.findLast((rule) => rule.matches(path, isFolder));
  return last?.keeps ? undefined : last;
}

/** Gives the number of names at the start of a path that the rule matches, or 0 if it does not match. */
function compile(rule: string): (names: readonly string[]) => number {
  const isAnchored = rule.includes('/');
  const parts = isAnchored ? rule.split('/') : ['**', rule.replace(/(?<!\\)\*+/g, '*')];
  const steps = parts.flatMap((part, index) => {
    if (part === '' || part === '**') return [];
    return { fits: part.includes('**') ? (): boolean => false : compileGlob(part), skips: parts[index - 1] === '**' };
  });
  return (names) => {
    let at = 0;
    for (const { fits, skips } of steps) {
      // After `**` the first name that fits is taken, and no later one is tried.
      while (skips && at < names.length && !fits(names[at] ?? '')) at++;
      if (at >= names.length || !fits(names[at++] ?? '')) return 0;
    }
    return at;
  };
}
