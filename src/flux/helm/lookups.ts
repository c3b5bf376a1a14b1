import type { ChartFiles } from './chart.js';

/**
 * `helm template` has no cluster, so `lookup` finds nothing there. A template that makes an object only if a lookup finds
 * nothing drops that object at the next upgrade, and no render of ours shows it.
 */

/** The paths of the template files in which a `kind:` line depends on a lookup. */
export function templatesThatLookUp(files: ChartFiles): string[] {
  return [...files].flatMap(([path, content]) =>
    /(^|\/)templates\//.test(path) && content.includes('lookup') && hasConditionalKind(content.toString()) ? path : [],
  );
}

/** Whether a chart may use the time or a random value. */
export function usesChance(files: ChartFiles): boolean {
  const functions =
    /\b(rand[A-Z]\w+|uuidv4|now|ago|shuffle|gen(CA|PrivateKey|SelfSignedCert|SignedCert)\w*|htpasswd|bcrypt|encryptAES)\b/;
  const actionsOf = (template: Buffer): string[] =>
    template
      .toString()
      .split('{{')
      .slice(1)
      .map((piece) => piece.split('}}', 1).join());
  return [...files].some(
    ([path, content]) => /(^|\/)templates\//.test(path) && actionsOf(content).some((action) => functions.test(action)),
  );
}

function hasConditionalKind(template: string): boolean {
  const results = new Set<string>();
  /** For each open block, whether its condition depends on a lookup. */
  const blocks: boolean[] = [];
  const [start = '', ...pieces] = template.split('{{');
  for (const piece of [`}}${start}`, ...pieces]) {
    const end = piece.indexOf('}}');
    const action = piece.slice(0, Math.max(end, 0)).replace(/^-/, '').trim();
    const [first, ...others] = action.match(/\$\w+/g) ?? [];
    const assigns = /^\$\w+\s*:?=/.test(action);
    const looksUp =
      /\blookup\s/.test(action) || [assigns ? '' : first, ...others].some((name) => results.has(name ?? ''));
    if (assigns && first && (looksUp || blocks.includes(true))) results.add(first);
    if (/^(if|with|range|define|block)\b/.test(action)) blocks.push(looksUp);
    else if (/^else\b/.test(action)) blocks.push((blocks.pop() ?? false) || looksUp);
    else if (/^end\b/.test(action)) blocks.pop();
    if (blocks.includes(true) && /^kind:/m.test(piece.slice(end + 2))) return true;
  }
  return false;
}
