import { oneLine, pemText, positiveInteger, secretLine, secretToken, tidyLine } from './checks.js';
import type { Check, Fields, Filled } from './field.js';

// Errors quote the path, so a kubeconfig's content, as text or base64, must not be accepted as one.
const kubeconfigPath: Check<string> = (path) =>
  /\p{Cc}|[A-Za-z\d+=]{150}/u.test(path) ? 'must be the path of a kubeconfig, not its content' : undefined;

export const kubernetesFields = {
  configPath: { type: 'string', check: kubeconfigPath, doc: 'The kubeconfig file to read.' },
  configPaths: {
    type: 'set',
    check: (paths) => paths.map(kubeconfigPath).find(Boolean),
    doc: 'Kubeconfig files to merge; the first to define a name wins.',
  },
  configContext: { type: 'string', doc: 'The kubeconfig context to use, in place of the current one.' },
  configContextCluster: { type: 'string', doc: "The kubeconfig cluster to use, in place of the context's." },
  configContextAuthInfo: { type: 'string', doc: "The kubeconfig user to log in as, in place of the context's." },
  host: { type: 'string', tidy: tidyLine, doc: 'The address of the API server.' },
  clusterCaCertificate: { ...pemText, doc: "The CA that signed the API server's certificate, as PEM." },
  insecure: { type: 'bool', doc: "Accept the API server's certificate unchecked." },
  tlsServerName: { type: 'string', doc: "The name to expect in the API server's certificate, in place of its host." },
  proxyUrl: {
    type: 'string',
    mayHoldSecret: true,
    doc: 'An http, https or socks5 proxy, used unless the kubeconfig names one.',
  },
  token: { ...secretToken, doc: 'A bearer token for the API server.' },
  username: { type: 'string', doc: 'The user name for basic authentication to the API server.' },
  password: { ...secretLine, doc: 'The password for basic authentication to the API server.' },
  clientCertificate: { ...pemText, doc: 'A client certificate, as PEM.' },
  clientKey: { ...pemText, sensitive: true, doc: 'The key of the client certificate, as PEM.' },
  exec: {
    type: 'group',
    doc: 'An exec credential plugin. It runs again when its credentials expire.',
    fields: {
      apiVersion: {
        type: 'string',
        required: true,
        doc: "The plugin's ExecCredential API version, such as `client.authentication.k8s.io/v1beta1`.",
      },
      command: { type: 'string', required: true, doc: 'The program to run.' },
      args: { type: 'list', mayHoldSecret: true, doc: "The plugin's arguments." },
      env: { type: 'map', mayHoldSecret: true, doc: 'Environment variables to set for the plugin.' },
    },
  },
  impersonate: {
    type: 'group',
    terraform: false,
    doc: 'Act as another user.',
    fields: {
      user: { type: 'string', checkText: oneLine, doc: 'The user to act as.' },
      uid: { type: 'string', checkText: oneLine, doc: 'The UID to act as.' },
      groups: { type: 'list', checkText: oneLine, doc: 'The groups to act as.' },
      extra: { type: 'multimap', doc: 'Further attributes of the user to act as.' },
    },
  },
  inCluster: { type: 'bool', terraform: false, doc: "With no file and no host, use the pod's service account." },
  disableCompression: { type: 'bool', terraform: false, doc: 'Ask the API server not to compress its replies.' },
  qps: {
    type: 'number',
    terraform: false,
    check: (value) => (value > 0 ? undefined : 'must be above zero'),
    doc: 'The maximum requests per second to the API server, after the initial burst.',
  },
  burst: {
    type: 'number',
    terraform: false,
    check: positiveInteger,
    doc: 'How many requests may go to the API server before the rate limit applies.',
  },
} as const satisfies Fields;

export type KubernetesSpec = Filled<typeof kubernetesFields>;
