/** The manifests of one Flux version, before any option is applied. */
export interface Release {
  readonly version: string;
  /** The flat archive: `rbac.yaml`, `policies.yaml` and a `<component>.yaml` for each controller. */
  readonly files: ReadonlyMap<string, string>;
}

export const rbacFile = 'rbac.yaml';
export const policiesFile = 'policies.yaml';

/** The namespace and the registry that an archive is written for. */
export const archiveNamespace = 'flux-system';
export const archiveRegistry = 'fluxcd';
