import { X509Certificate } from 'node:crypto';
import type { KubernetesSpec } from '../spec/kubernetes.js';
import { textAt, valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { type Choice, NoSuchCluster, pemIn } from './kubeconfig.js';

/** The API server's address and TLS settings. */
export interface Endpoint {
  /** Without a trailing slash or a login. It may have a path, as it does behind Rancher. */
  readonly server: string;
  readonly ca: string | undefined;
  readonly insecure: boolean;
  readonly serverName: string | undefined;
  readonly proxyUrl: string | undefined;
  readonly compression: boolean;
}

/** Inline settings override the kubeconfig's, except the proxy, which is only a fallback. */
export async function resolveEndpoint(spec: KubernetesSpec, { cluster, user }: Choice): Promise<Endpoint> {
  const settings = cluster?.settings;
  const ownTrust = Boolean(spec.insecure || spec.clusterCaCertificate);
  const ca = ownTrust ? spec.clusterCaCertificate || undefined : await pemIn(cluster, 'certificate-authority');
  const insecure = ownTrust ? Boolean(spec.insecure) : valueAt(settings, 'insecure-skip-tls-verify') === true;
  if (ca) checkAuthority(ca, insecure, ownTrust ? '`kubernetes.clusterCaCertificate`' : `The CA in ${cluster?.file}`);

  const usesTls = Boolean(ca || insecure || spec.clientCertificate || user);
  return {
    server: serverUrl(spec.host || textAt(settings, 'server'), usesTls),
    ca,
    insecure,
    // The kubeconfig's TLS server name applies only to the kubeconfig's own server.
    serverName: spec.tlsServerName || (spec.host ? undefined : textAt(settings, 'tls-server-name') || undefined),
    proxyUrl: textAt(settings, 'proxy-url') || spec.proxyUrl,
    compression: !spec.disableCompression && valueAt(settings, 'disable-compression') !== true,
  };
}

function serverUrl(address: string | undefined, usesTls: boolean): string {
  if (!address) {
    throw new NoSuchCluster('invalid-input', {
      summary: 'No Kubernetes cluster is configured',
      remedy:
        'Set `kubernetes.host`, or name a kubeconfig with `kubernetes.configPath`. ' +
        'If it has no current context, choose one with `kubernetes.configContext`.',
      field: 'kubernetes',
    });
  }
  const text = address.includes('://') ? address : `${usesTls ? 'https' : 'http'}://${address}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && ['http:', 'https:'].includes(url.protocol) && !url.username && !url.password) {
    return `${url.origin}${url.pathname.replace(/\/+$/, '')}`;
  }
  throw new FluxstrapError('invalid-input', {
    summary: "The API server's address is not an http or https URL without a login",
    remedy: "Write `kubernetes.host`, or the kubeconfig's server, like https://cluster.example.com:6443.",
    field: 'kubernetes.host',
  });
}

function checkAuthority(ca: string, insecure: boolean, source: string): void {
  if (insecure) {
    throw new FluxstrapError('invalid-input', {
      summary: `${source} is given, but the check of the API server's certificate is turned off`,
      remedy: 'Remove one of the two settings.',
    });
  }
  try {
    // Node would ignore a CA that it cannot read, and blame the server.
    new X509Certificate(ca);
  } catch {
    throw new FluxstrapError('invalid-input', {
      summary: `${source} is not a certificate in PEM form`,
      remedy: 'Give the text that starts with -----BEGIN CERTIFICATE-----, which a kubeconfig holds as base64.',
    });
  }
}
