import { FluxstrapError } from '../support/errors.js';

/** What an OCIRepository and its Secrets say. */
export interface ArtifactSource {
  /** `oci://host/repository` */
  readonly url: string;
  /** The digest beats the range, which beats the tag. With none, it is the tag `latest`. */
  readonly ref: {
    readonly tag?: string | undefined;
    readonly semver?: string | undefined;
    readonly semverFilter?: string | undefined;
    readonly digest?: string | undefined;
  };
  /** Which layer to take; the first if unset. */
  readonly layerMediaType?: string | undefined;
  /** Allows plain HTTP, and without `certificateAuthority` any certificate. */
  readonly insecure?: boolean | undefined;
  /** The text of a pull Secret's `.dockerconfigjson`. */
  readonly dockerConfig?: string | undefined;
  /** PEM. It is trusted in addition to the machine's authorities. */
  readonly certificateAuthority?: string | undefined;
  /** Where a Helm chart is cached. Undefined means the user's cache folder. */
  readonly cacheDir?: string | undefined;
}

export interface Address {
  /** With its port, if the URL has one. */
  readonly host: string;
  readonly repository: string;
}

const dockerHub = 'index.docker.io';

/** As in Docker, a name without a host is on Docker Hub, and one without a folder is in its `library`. */
export function parseAddress(url: string): Address {
  const [, named = dockerHub, path = ''] = /^oci:\/\/(?:([^/]*[.:][^/]*)\/)?(.*)$/.exec(url) ?? [];
  const host = named === 'docker.io' ? dockerHub : named;
  const isHost = /^[\w.:[\]-]+$/.test(host) && URL.canParse(`https://${host}`);
  if (!isHost || path.length > 255 || !path.split('/').every((part) => /^[a-z0-9][a-z0-9._-]*$/.test(part))) {
    // The URL may hold a password, so it is not quoted.
    throw new FluxstrapError('invalid-input', {
      summary: "The OCI source's URL is not valid",
      remedy: 'Write it like oci://host/repository: lower case, with no tag or login.',
    });
  }
  return { host, repository: host === dockerHub && !path.includes('/') ? `library/${path}` : path };
}
