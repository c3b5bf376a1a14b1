import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { dump } from 'js-yaml';
import { type Front, startFront } from './host-front.js';
import { outputOf } from './processes.js';
import { program } from './programs.js';

export interface ChartServerOptions {
  readonly login?: { readonly username: string; readonly password: string };
}

/** A Helm repository over HTTP. */
export interface ChartServer extends Pick<Front, 'url' | 'requests' | 'intercept'> {
  /** Packs a chart with the real helm, lists it in the index, and returns the archive's path. `url` lists it elsewhere. */
  add(files: Readonly<Record<string, string>>, options?: { readonly url?: string }): Promise<string>;
  stop(): Promise<void>;
}

export async function startChartServer(labDir: string, { login }: ChartServerOptions = {}): Promise<ChartServer> {
  const entries: Record<string, object[]> = {};
  const archives = new Map<string, Buffer>();
  const expected = login && `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`;
  const front = await startFront(
    async ({ url = '', headers }) => {
      if (expected && headers.authorization !== expected) return { status: 401 };
      const body =
        url === '/index.yaml' ? dump({ apiVersion: 'v1', entries }, { noArrayIndent: true }) : archives.get(url);
      return body ? { status: 200, body } : { status: 404 };
    },
    { tls: false },
  );
  return {
    url: front.url,
    requests: front.requests,
    intercept: front.intercept,
    stop: front.close,
    async add(files, { url } = {}) {
      const folder = await mkdtemp(join(labDir, 'chart-'));
      for (const [path, text] of Object.entries(files)) {
        await mkdir(dirname(join(folder, 'chart', path)), { recursive: true });
        await writeFile(join(folder, 'chart', path), text);
      }
      const printed = await outputOf(await program('helm'), ['package', 'chart'], {
        cwd: folder,
        env: { HOME: folder },
      });
      const path = join(folder, basename(printed.trim()));
      const archive = await readFile(path);
      const metadata = JSON.parse(files['Chart.yaml'] ?? '');
      const digest = createHash('sha256').update(archive).digest('hex');
      archives.set(`/${basename(path)}`, archive);
      entries[metadata.name] ??= [];
      entries[metadata.name]?.push({ ...metadata, digest, urls: [url ?? basename(path)] });
      return path;
    },
  };
}
