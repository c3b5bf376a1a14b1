import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { KubeApi, Manifest } from '../kube-api.js';
import { artifactFolder } from './fetch.js';
import { artifactGenerators, externalArtifacts, Failure, FluxObject, failingAs, timestamp } from './flux-object.js';
import type { Work } from './queue.js';
import { artifactOf } from './source-kinds.js';
import type { StandInSettings } from './start.js';

/** The turns of source-watcher. It copies a folder, a folder's contents (`folder/**`) or a file. */
export function generatorReconciler(api: KubeApi, settings: StandInSettings): Work {
  const generate = async (generator: Manifest): Promise<void> => {
    const { metadata, spec } = generator;
    const folders = new Map<string, string>();
    for (const source of spec.sources)
      folders.set(source.alias, artifactFolder(settings, (await artifactOf(api, source, generator)).digest));
    for (const { name, copy } of spec.artifacts) {
      const digest = `sha256:${createHash('sha256')
        .update(JSON.stringify([copy, ...folders]))
        .digest('hex')}`;
      const staging = artifactFolder(settings, digest);
      for (const { from, to } of existsSync(staging) ? [] : copy) {
        const [, alias = '', path = '', contents] = /^@([^/]+)\/(.*?)(\/\*\*)?$/.exec(from) ?? [];
        const target = join(staging, to.replace('@artifact/', ''), !contents && to.endsWith('/') ? basename(path) : '');
        await failingAs('BuildFailed', cp(join(folders.get(alias) ?? '', path), target, { recursive: true }));
      }
      const { apiVersion, kind } = generator;
      await api.applyAs('source-watcher', {
        apiVersion: 'source.toolkit.fluxcd.io/v1',
        kind: 'ExternalArtifact',
        metadata: { name, namespace: metadata.namespace },
        spec: { sourceRef: { apiVersion, kind, name: metadata.name, namespace: metadata.namespace } },
      });
      const made = await FluxObject.load(api, externalArtifacts.at(`${metadata.namespace}/${name}`));
      if (!made || made.status.artifact?.digest === digest) continue;
      const place = { path: name, url: `http://stand-in.invalid/${name}` };
      made.status.artifact = { revision: `latest@${digest}`, digest, ...place, lastUpdateTime: timestamp() };
      made.mark('Ready', 'True', 'Succeeded', 'Artifact is ready');
      await made.save();
    }
  };

  return async (key) => {
    const generator = await FluxObject.load(api, artifactGenerators.at(key));
    if (!generator) return undefined;
    await generate(generator.manifest).then(
      () => generator.mark('Ready', 'True', 'Succeeded', 'reconciliation succeeded'),
      (error) => {
        if (!(error instanceof Failure)) throw error;
        generator.mark('Ready', 'False', error.reason, error.message);
      },
    );
    return void (await generator.finish({ hasObserved: false }));
  };
}
