import manifest from '../../package.json' with { type: 'json' };

/** The version of fluxstrap itself. */
export const version: string = manifest.version;
