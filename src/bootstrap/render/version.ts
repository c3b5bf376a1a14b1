import { renderComponents } from '../../manifests/components.js';
import { renderLocalComponents } from '../../manifests/local.js';
import { releaseFromComponents, versionOfComponents } from '../../manifests/recover.js';
import type { Release } from '../../manifests/release.js';
import type { Releases } from '../../manifests/releases.js';
import { defaultFluxVersion, isNewer, newest } from '../../spec/flux.js';
import { followsLatest, type InstallSpec } from '../../spec/install.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import { runningVersion } from '../model/flux-objects.js';

/** What Git and the cluster hold now. */
export interface Installed {
  readonly componentsText: string | undefined;
  readonly controllers: readonly KubeObject[];
}

export interface VersionMemory {
  /** The least that an unset version means, in place of the default. */
  readonly baseline?: string | undefined;
  /** The newest release that a controller ran when the plan was made. */
  readonly running?: string | undefined;
  /** What `latest` meant when the plan was made. */
  readonly latest?: string | undefined;
}

export interface Components {
  readonly version: string;
  readonly text: string;
}

export interface ReleaseTools {
  readonly releases: Releases;
  readonly operation: Operation;
}

/** Chooses the Flux release, and renders gotk-components.yaml from it. */
export async function wantedComponents(
  tools: ReleaseTools,
  spec: InstallSpec,
  installed: Installed,
  memory: VersionMemory,
): Promise<Components> {
  const inGit = versionOfComponents(installed.componentsText ?? '');
  const current = newest([inGit, memory.running, runningVersion(installed.controllers)]);
  const unasked = newest([memory.baseline ?? defaultFluxVersion, current]) ?? defaultFluxVersion;
  const asked = await askedVersion(tools, spec, memory);
  // Without a download there is only the release that is built in, and the one that Git holds.
  const isAtHand = !spec.embeddedManifests || asked === defaultFluxVersion || asked === inGit;
  const version = asked !== undefined && isAtHand ? asked : unasked;
  warnOfVersion(tools.operation, spec, version, current);

  if (spec.localManifests !== undefined) {
    const header = { version, components: spec.components };
    return { version, text: await renderLocalComponents(spec.localManifests, header, tools.operation) };
  }
  const release =
    spec.embeddedManifests && version !== defaultFluxVersion
      ? releaseInGit(version, installed.componentsText)
      : await tools.releases.load(version, spec.embeddedManifests ? {} : spec.releaseSource, tools.operation);
  return { version, text: renderComponents(release, { ...spec, tolerationKeys: spec.tolerationKeys ?? [] }) };
}

async function askedVersion(
  { releases, operation }: ReleaseTools,
  spec: InstallSpec,
  memory: VersionMemory,
): Promise<string | undefined> {
  if (spec.version !== 'latest') return spec.version;
  if (!followsLatest(spec)) return undefined;
  return memory.latest ?? releases.latest(spec.releaseSource, operation);
}

function releaseInGit(version: string, text = ''): Release {
  if (versionOfComponents(text) === version) return releaseFromComponents(text);
  throw new FluxstrapError('invalid-input', {
    summary: `Flux ${version} is installed, but it is neither built in nor in Git`,
    remedy: `Turn \`embeddedManifests\` off, or set \`version\` to ${defaultFluxVersion}.`,
    field: 'embeddedManifests',
  });
}

function warnOfVersion({ report }: Operation, spec: InstallSpec, version: string, current: string | undefined): void {
  if (spec.embeddedManifests && spec.version !== undefined && spec.version !== defaultFluxVersion) {
    report({
      type: 'warning',
      summary: `\`version\` is ${spec.version}, but \`embeddedManifests\` has ${defaultFluxVersion} built in`,
      detail: `The install is of Flux ${version}, and its labels say so.`,
      remedy: `Set \`version\` to ${defaultFluxVersion}, or use \`releaseMirror\` for other releases.`,
      field: 'version',
    });
  }
  if (current !== undefined && isNewer(current, version)) {
    report({
      type: 'warning',
      summary: `This downgrades Flux from ${current} to ${version}`,
      detail: 'Older controllers may not understand what newer ones have stored.',
      field: 'version',
    });
  }
}
