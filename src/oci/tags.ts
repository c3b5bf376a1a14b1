import { isRecord, listAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { parseJson } from '../support/json.js';
import { highestInRange } from './range.js';
import type { Registry } from './registry.js';
import { linkedUrl, pullFailure } from './transport.js';

const maxPages = 1000;
const maxTags = 100_000;
const maxBytes = 16 * 1024 * 1024;
export const helmChartType = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';

export function isTag(text: string): boolean {
  return /^\w[\w.-]{0,127}$/.test(text);
}

/** The tag that Flux would follow for a range. */
export async function resolveRange(registry: Registry, range: string): Promise<string | undefined> {
  const { ref, layerMediaType } = registry.source;
  const filter = parseFilter(ref.semverFilter ?? '');
  const tags = (await listTags(registry)).filter((tag) => filter.test(tag));
  // A tag cannot hold a plus sign, so Helm writes an underscore.
  const versions = layerMediaType === helmChartType ? tags.map((tag) => tag.replaceAll('_', '+')) : tags;
  return highestInRange(versions, range)?.replaceAll('+', '_');
}

async function listTags({ source, get }: Registry): Promise<string[]> {
  const tags: string[] = [];
  let path = 'tags/list?n=1000';
  for (let page = 1; page <= maxPages; page++) {
    const reply = await get(path, { maxBytes });
    if (!reply && page === 1) return [];
    const list = reply && parseJson(reply.body);
    if (!reply || !isRecord(list)) throw pullFailure(source, `Page ${page} of its tags is missing, or is no JSON.`);
    for (const tag of listAt(list, 'tags')) if (typeof tag === 'string' && isTag(tag)) tags.push(tag);
    if (tags.length > maxTags) break;
    const next = /<([^<>]*)>[^<]*\brel="?next\b/.exec(String(reply.headers.link))?.[1];
    if (!next) return tags;
    path = linkedUrl(source, reply.url, next).href;
  }
  throw pullFailure(source, `It has more than ${maxTags} tags, or ${maxPages} pages of them.`, 'Follow one tag.');
}

/** Go's expressions are mostly JavaScript's. What JavaScript would read in another way is refused. */
function parseFilter(filter: string): RegExp {
  const [, ignoresCase, pattern = ''] = /^(\(\?i\))?(.*)$/s.exec(filter) ?? [];
  try {
    if (/\[:\^?[a-z]+:\]|\\[ACPQpz]|\\x\{/.test(pattern)) throw new Error('Only Go has this syntax.');
    return new RegExp(pattern.replaceAll('(?P<', '(?<'), ignoresCase && 'i');
  } catch (cause) {
    const summary = `Cannot read the semverFilter ${JSON.stringify(filter)}`;
    const remedy = 'Write a regular expression that means the same in Go and in JavaScript.';
    throw new FluxstrapError('invalid-input', { summary, remedy }, { cause });
  }
}
