import { yamlComplaint } from '../support/yaml.js';
import { dnsSubdomain, matching } from './checks.js';
import type { Check, Fields, SecretValues } from './field.js';
import { componentsFile, extraFilesRecord, kustomizationFile, syncFile } from './flux.js';
import { checkPath, cleanPath } from './repository-path.js';

/** The user's additions to an install: files for Git, and values that stay in the cluster. */

const maxEntries = 500;
const maxFileBytes = 16 * 1024 * 1024;
/** The size limit of a Secret or ConfigMap. */
const maxDataBytes = 1024 * 1024;

const variableName = matching(/^[A-Za-z_]\w*$/, 253, 'must be letters, digits and _, and not start with a digit');
const keyName = matching(/^[\w.-]+$/, 253, 'must be letters, digits and - _ .');

export const extraFields = {
  extraFiles: {
    type: 'map',
    check: checkExtraFiles,
    doc: "Extra files to commit beside Flux's manifests, by file name. A file that you remove here is removed from Git.",
  },
  variables: {
    type: 'map',
    check: (variables) => checkEntries(variables, variableName, maxDataBytes),
    doc: 'Values for the variables in the manifests that the root Kustomization applies. They stay out of Git.',
  },
  secrets: {
    type: 'maps',
    sensitive: true,
    writeOnly: 'only',
    check: checkSecrets,
    doc: "Secrets to create in Flux's namespace before the first sync, such as a SOPS key, by Secret name and then by key.",
  },
} as const satisfies Fields;

export function checkExtraFileName(name: string): string | undefined {
  const path = cleanPath(name);
  const [first = ''] = path.split('/');
  if (name.startsWith('/') || path === '' || first === '..') return 'must lie inside the Flux folder';
  const taken = [componentsFile, syncFile, kustomizationFile, 'kustomization.yml', 'Kustomization', extraFilesRecord];
  return taken.includes(first) ? 'is reserved for a generated file' : checkPath(name);
}

function checkExtraFiles(files: Readonly<Record<string, string>>): string | undefined {
  const paths = Object.keys(files).map((name) => cleanPath(name));
  const clashes = (path: string, index: number): boolean =>
    paths.indexOf(path) < index || paths.some((other) => other.startsWith(`${path}/`));
  const complaint = checkEntries(files, checkExtraFileName, maxFileBytes);
  if (complaint) return complaint;
  const clash = paths.find(clashes);
  if (clash) return `names ${JSON.stringify(clash)} twice, or as both a file and a folder`;
  return Object.entries(files).map(checkManifest).find(Boolean);
}

/** kustomization.yaml lists only files that hold objects, so invalid YAML would be committed and never applied. */
function checkManifest([name, text]: [string, string]): string | undefined {
  const looksLikeManifest = /\.ya?ml$/.test(name) && /^\uFEFF?apiVersion:/m.test(text) && /^\uFEFF?kind:/m.test(text);
  const complaint = looksLikeManifest ? yamlComplaint(text) : undefined;
  return complaint && `has the manifest ${JSON.stringify(name)}, which ${complaint}`;
}

function checkSecrets(secrets: SecretValues): string | undefined {
  const names = Object.fromEntries(Object.keys(secrets).map((name) => [name, '']));
  const complaints = Object.values(secrets).map((data) => checkEntries(data, keyName, maxDataBytes));
  return checkEntries(names, dnsSubdomain(), 0) ?? complaints.find(Boolean);
}

function checkEntries(
  map: Readonly<Record<string, string | Uint8Array>>,
  checkName: Check<string>,
  maxBytes: number,
): string | undefined {
  const names = Object.keys(map);
  if (names.length > maxEntries) return `has more than ${maxEntries} entries`;
  const bytes = Object.values(map).reduce((sum, value) => sum + Buffer.byteLength(value), 0);
  if (bytes > maxBytes) return `holds more than ${maxBytes / 1024 / 1024} MiB`;
  const bad = names.find((name) => checkName(name) !== undefined);
  return bad === undefined ? undefined : `has the name ${JSON.stringify(bad.slice(0, 100))}, which ${checkName(bad)}`;
}
