import type { Files } from '../install/engine.js';
import { versionOfComponents } from '../manifests/recover.js';
import { componentsFile, kustomizationFile } from '../spec/flux.js';
import { followsLatest, type InstallSpec } from '../spec/install.js';
import { cleanPath, howToMove } from '../spec/repository-path.js';
import type { Spec } from '../spec/spec.js';
import { textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { isChangingOver } from './change-over.js';
import { diagnostic, listWarning } from './diagnostics.js';
import type { Preview, PreviewRequest } from './kind.js';
import { rememberOverrides } from './overrides.js';
import type { Diagnostic, Stored } from './plugin/types.js';
import { type ObjectValue, unknown, type Value } from './plugin/value.js';
import { filesOf, formatFiles } from './repository-files.js';

/** The part of a plan that only flux_bootstrap_git has: its files in Git, as an apply would leave them. */
export async function previewFiles(request: PreviewRequest<Spec>): Promise<Preview> {
  const { config, planned, prior, spec, connection, controls, engine } = request;
  const moves = prior !== undefined && (isChangingOver(prior) || changesPath(prior, config));
  await engine.requirePrograms(connection.gitUrls, controls);
  const render = async (memory: Stored['memory']): Promise<Files | undefined> => {
    // `latest` is not resolved here, as it could be another release when Terraform plans again at apply.
    if (!spec || !prior || moves || (followsLatest(spec.install) && memory.latest === undefined)) return undefined;
    return engine.renderOffline(spec, controls, request.priorRun(memory));
  };
  const withFiles = (files: Files | undefined): ObjectValue => ({
    repository_files: spec && files ? plannedFiles(spec, config, files) : unknown,
  });

  const memory = { ...prior?.memory, ...rememberOverrides(config, prior) };
  const { running, ...withoutRunning } = memory;
  let rendered = await render(withoutRunning);
  const needsApply = request.needsApply(withFiles(rendered));
  // An apply raises an unset version to the one that the controllers run, but that alone does not cause an apply.
  if (running && needsApply) rendered = await render(memory);

  const warnings = spec && rendered ? await summaryWarnings(spec.install, filesOf(prior), rendered, planned) : [];
  const kept = spec && versionOfComponents(rendered?.get(cleanPath(spec.install.fluxFolder, componentsFile)) ?? '');
  if (config.version === null && memory.lastGood && kept) {
    const { unfinishedUpgrade } = await import('../install/engine.js');
    warnings.push(diagnostic('warning', unfinishedUpgrade(memory.lastGood, kept)));
  }
  const link = needsApply ? unknown : (prior?.state.review_url ?? null);
  return {
    attributes: { ...withFiles(rendered), review_url: connection.mayReview ? link : null },
    memory,
    forcesUpdate: !spec || !rendered,
    warnings,
  };
}

function plannedFiles(spec: Spec, config: ObjectValue, files: Files): Value {
  if (!spec.delivery.writesFiles) return formatFiles(config, files);
  return { [cleanPath(spec.install.fluxFolder, kustomizationFile)]: unknown, ...formatFiles(config, files) };
}

async function summaryWarnings(
  install: InstallSpec,
  before: Files,
  after: Files,
  values: ObjectValue,
): Promise<Diagnostic[]> {
  const { summarise } = await import('../install/engine.js');
  const lines = summarise(install, before, after);
  if (lines.length === 0) return [];
  const components = cleanPath(install.fluxFolder, componentsFile);
  const isLong = values.repository_files_format === 'text' && before.get(components) !== after.get(components);
  const advice = isLong ? 'For a plan of a few lines, set repository_files_format = "digest".' : undefined;
  return [listWarning(`Summary of the change to ${install.fluxFolder}`, lines, advice)];
}

/** Refuses a new path, unless `move_from` is set or the refresh found that the folder may have moved already. */
function changesPath({ state, memory }: Stored, config: ObjectValue): boolean {
  const [from, to] = [state, config].map((values) => cleanPath(textAt(values, 'path') ?? ''));
  if (config.path === unknown || from === to) return false;
  if (config.move_from !== null || memory.mayHaveMoved) return true;
  throw new FluxstrapError('refused', {
    summary: `\`path\` cannot change from ./${from} to ./${to}`,
    detail: 'Pointed at another path, the running Flux prunes every object that the new path lacks.',
    remedy: howToMove,
    field: 'path',
  });
}
