import { FluxstrapError } from '../support/errors.js';

export const archiveFile = 'manifests.tar.gz';

/** A real archive has about 50 KiB. */
export const maxFileBytes = 8 * 1024 * 1024;

export const otherSources =
  'Set `releaseMirror` to a place that serves the release, or `embeddedManifests` to install the built-in one.';

export function tooLargeFile(name: string): FluxstrapError {
  return new FluxstrapError('manifests', {
    summary: `${name} is larger than ${maxFileBytes / 1024 / 1024} MiB, which no file of Flux's manifests is`,
    remedy: otherSources,
  });
}
