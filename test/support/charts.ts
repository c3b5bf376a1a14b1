/** Small charts, as files by path. */

const configMap = (name: string, rest = '') =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ $.Release.Name }}-${name}\n${rest}`;

const claim = (name: string) => `{{- if .Values.persistence }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-${name}
  {{- if .Values.keep }}
  annotations:
    helm.sh/resource-policy: keep
  {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
{{- end }}
`;

const child = `{{- with .Values.child }}
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: {{ $.Release.Name }}-child
spec:
  interval: 1h
  prune: true
  path: {{ . }}
  sourceRef: {kind: GitRepository, name: fleet}
{{- end }}
`;

export const chartYaml = (name: string, version: string, more = {}) =>
  JSON.stringify({ apiVersion: 'v2', name, version, ...more });

export const prefixed = (folder: string, files: Record<string, string>) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));

/** Version 2 has other names than version 1. */
export const cacheChart = (version: string) => ({
  'Chart.yaml': chartYaml('cache', version),
  'values.yaml': 'persistence: true\n',
  'templates/cache.yaml': configMap(`cache-${version[0]}`),
  'templates/claim.yaml': claim('cache'),
});

/** Version 1.0 alone has the ConfigMap `legacy`, and from version 2 on the claim has another name. */
export const shopChart = (version = '1.0.0', name = 'shop', more = {}) => ({
  'Chart.yaml': chartYaml(name, version, more),
  'values.yaml': 'persistence: true\nextras: []\ngreeting: hello\n',
  'small.yaml': 'persistence: false\n',
  'templates/claim.yaml': claim(version < '2' ? 'data' : 'storage'),
  'templates/child.yaml': child,
  'templates/settings.yaml': configMap('settings', 'data:\n  greeting: {{ .Values.greeting | quote }}\n'),
  'templates/extras.yaml': `{{- range .Values.extras }}\n---\n${configMap('{{ . }}')}{{- end }}\n`,
  'templates/modern.yaml': `{{- if .Capabilities.APIVersions.Has "helm.toolkit.fluxcd.io/v2/HelmRelease" }}\n${configMap('modern')}{{- end }}\n`,
  'templates/hook.yaml': configMap('hook', '  annotations:\n    helm.sh/hook: test\n'),
  ...(version.startsWith('1.0.') && { 'templates/legacy.yaml': configMap('legacy') }),
});

const withCache = (version: string, cache: string, name = 'shop') => ({
  ...shopChart(version, name, { dependencies: [{ name: 'cache', version: cache, condition: 'cache.enabled' }] }),
  ...prefixed('charts/cache', cacheChart(cache)),
});

export const publishedCharts = [
  withCache('1.0.0', '1.0.0'),
  withCache('1.0.1', '1.0.0'),
  withCache('1.1.0', '2.0.0'),
  withCache('2.0.0', '2.0.0'),
  withCache('1.0.0', '1.0.0', 'store'),
  cacheChart('1.0.0'),
  cacheChart('2.0.0'),
];

/** No pod runs in the lab, and no claim is bound. */
export const withoutWaiting = Object.fromEntries(
  ['install', 'upgrade', 'uninstall'].map((action) => [action, { disableWait: true }]),
);
