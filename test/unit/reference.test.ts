import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from '../../scripts/files.js';
import { cliPage } from '../../scripts/reference/cli.js';
import { providerPages } from '../../scripts/reference/provider.js';

const read = (path: string) => readFileSync(join(projectRoot, path), 'utf8');

test.each(Object.entries({ ...providerPages(), 'docs/guides/cli.md': cliPage() }))('%s is current', (path, content) => {
  expect(read(path), 'Run "npm run reference".').toBe(content);
});

test('every link in the manual leads to a file and a heading, and the README leads to every page', () => {
  const docs = readdirSync(join(projectRoot, 'docs'), { recursive: true, encoding: 'utf8' });
  const pages = docs.filter((name) => name.endsWith('.md')).map((name) => `docs/${name}`);
  const anchorsIn = (path: string) =>
    (read(path).match(/(?<=^#+ ).*/gm) ?? []).map((title) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  for (const path of ['README.md', 'CONTRIBUTING.md', 'examples/README.md', ...pages]) {
    for (const [link, file = '', anchor] of read(path).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
      const target = file ? join(dirname(path), file) : path;
      expect(existsSync(join(projectRoot, target)), `${path}: ${link}`).toBe(true);
      if (anchor) expect(anchorsIn(target), `${path}: ${link}`).toContain(anchor);
    }
  }
  expect(pages.filter((path) => !read('README.md').includes(`(${path})`))).toEqual([]);
});

// The registries show these pages and no other file. They serve the index at an address of its own, and OpenTofu's
// drops ".md" only from a link that has no slash.
test("the registries can serve every link on the provider's pages", () => {
  const pagesIn = (folder: string) => readdirSync(join(projectRoot, folder)).map((name) => `${folder}/${name}`);
  const inFolders = ['docs/guides', 'docs/resources', 'docs/data-sources'].flatMap(pagesIn);
  const links = ['docs/index.md', ...inFolders].flatMap((page) =>
    (read(page).match(/(?<=\]\(|^\[.+\]: +|<\w+ [^>]*(?:href|src)=")[^)"\s]+/gm) ?? []).map((link) => ({ page, link })),
  );
  const isServed = ({ page, link }: { page: string; link: string }) =>
    /^(https?:|#)/.test(link) || (inFolders.includes(page) && /^[\w-]+\.md(#|$)/.test(link));
  expect(links).not.toEqual([]);
  expect(
    links.filter((each) => !isServed(each)),
    'Link only to a page in the same folder, and name any other file in words.',
  ).toEqual([]);
});

test('the messages that the troubleshooting page quotes are ones that the code has', () => {
  const files = readdirSync(join(projectRoot, 'src'), { recursive: true, encoding: 'utf8' });
  const code = files.flatMap((path) => (path.endsWith('.ts') ? read(`src/${path}`) : [])).join();
  const quotes = [
    ...read('docs/guides/troubleshooting.md')
      .replace(/`.*?`|^page_title.*/gm, '')
      .matchAll(/"(.*?)"/g),
  ];
  const parts = quotes.flatMap(([, quote = '']) => quote.split('…'));
  expect(parts.length).toBeGreaterThan(30);
  expect(parts.filter((part) => !code.includes(part))).toEqual([]);
});
