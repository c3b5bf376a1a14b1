import { embeddedRelease } from '../manifests/embedded.js';
import { versionOfComponents } from '../manifests/recover.js';
import type { Release } from '../manifests/release.js';
import { defaultFluxVersion, isNewer } from '../spec/flux.js';
import type { InstallSpec } from '../spec/install.js';
import { FluxstrapError } from '../support/errors.js';
import type { KubeObject } from '../support/kube-object.js';
import type { Operation } from '../support/operation.js';
import { labelOf } from './flux-objects.js';

/** What Git and the cluster hold now. */
export interface Installed {
  readonly componentsText: string | undefined;
  readonly controllers: readonly KubeObject[];
}

export async function chooseRelease(spec: InstallSpec, installed: Installed, operation: Operation): Promise<Release> {
  const current = installedVersion(installed);
  const keepsNewer = current !== undefined && isNewer(current, defaultFluxVersion);
  const unasked = keepsNewer ? current : defaultFluxVersion;
  const version = spec.embeddedManifests ? unasked : (spec.version ?? unasked);
  const release = await embeddedRelease();
  if (release?.version !== version) {
    throw new FluxstrapError('invalid-input', {
      summary: `Flux ${version} needs a download, which this version does not support`,
      remedy: `Set \`version\` to ${defaultFluxVersion}.`,
      field: 'version',
    });
  }
  if (spec.version !== undefined && spec.version !== version) {
    const summary = `\`version\` is ${spec.version}, but \`embeddedManifests\` installs ${version}`;
    operation.report({ type: 'warning', summary, remedy: 'Remove one of the two.', field: 'version' });
  }
  return release;
}

function installedVersion({ componentsText, controllers }: Installed): string | undefined {
  const versions = [versionOfComponents(componentsText ?? ''), ...controllers.map((each) => labelOf(each, 'version'))];
  return versions
    .filter((version) => version !== undefined)
    .sort((a, b) => Number(isNewer(b, a)) - Number(isNewer(a, b)))[0];
}
