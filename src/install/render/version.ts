import { renderComponents } from '../../manifests/components.js';
import { renderLocalComponents } from '../../manifests/local.js';
import { releaseFromComponents, versionOfComponents } from '../../manifests/recover.js';
import type { Release } from '../../manifests/release.js';
import type { Releases } from '../../manifests/releases.js';
import { defaultFluxVersion, isInRange, isNewer, lowestInRange, newest, newestKnownMinor } from '../../spec/flux.js';
import { followsLatest, type InstallSpec } from '../../spec/install.js';
import type { Explanation } from '../../support/errors.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import { runningVersion } from '../model/parts.js';
import type { PriorRun, VersionMemory } from '../model/prior.js';

/** What Git and the cluster hold now. */
export interface Installed {
  readonly componentsText?: string | undefined;
  readonly controllers: readonly KubeObject[];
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
  const fallback = newest([memory.baseline ?? defaultFluxVersion, current]) ?? defaultFluxVersion;
  const asked = await askedVersion(tools, spec, memory, inGit ?? current);
  // Without a download there is only the release that is built in, and the one that Git holds.
  const isAvailable = !spec.embeddedManifests || asked === defaultFluxVersion || asked === inGit;
  const version = asked !== undefined && isAvailable ? asked : fallback;
  warnOfVersion(tools.operation, spec, { asked, version, current });
  const running = runningVersion(installed.controllers);
  if (asked === undefined && version === inGit && running !== undefined && isNewer(version, running)) {
    tools.operation.report({ type: 'warning', ...unfinishedUpgrade(running, version) });
  }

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
  installed: string | undefined,
): Promise<string | undefined> {
  const lowest = lowestInRange(spec.version ?? '');
  if (lowest) return isInRange(installed, spec.version ?? '') ? installed : lowest;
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

/** An unset `version` never downgrades, which surprises a user who unsets it to roll back a failed upgrade. */
export function unfinishedUpgrade(from: string, to: string): Explanation {
  return {
    summary: `With \`version\` unset, the upgrade from Flux ${from} to ${to} goes on`,
    detail: `Git holds ${to}, and the cluster does not yet run it in good health.`,
    remedy: `To roll back, set \`version\` to ${from}.`,
    field: 'version',
  };
}

function warnOfVersion(
  { report }: Operation,
  spec: InstallSpec,
  { asked, version, current }: { asked: string | undefined; version: string; current: string | undefined },
): void {
  const isOther = lowestInRange(spec.version ?? '') ? asked !== version : spec.version !== defaultFluxVersion;
  if (version !== current && isNewer(version.replace(/\.\d+(-.*)?$/, '.0'), `${newestKnownMinor}.0`)) {
    report({
      type: 'warning',
      summary: `Flux ${version} is newer than any release that this fluxstrap knows`,
      detail: `The newest is ${newestKnownMinor}, so its demands on Kubernetes and on your manifests go unchecked.`,
      remedy: 'Read its release notes, or upgrade fluxstrap first.',
      field: 'version',
    });
  }
  if (spec.embeddedManifests && spec.version !== undefined && isOther) {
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

export interface RenderInputs {
  readonly releases: Releases;
  readonly prior: PriorRun;
}
