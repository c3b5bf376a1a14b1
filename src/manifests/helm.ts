import { join, sep } from 'node:path';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { runProgram } from '../support/program.js';
import { withScratch } from '../support/scratch.js';
import { writeFiles } from './files.js';
import { withRenderSlot } from './kustomize.js';

/** What a chart's templates can ask about a cluster. */
export interface Capabilities {
  /** Such as `v1.34.3`. */
  readonly version: string;
  /** Such as `apps/v1` and `apps/v1/Deployment`. */
  readonly apiVersions: readonly string[];
}

export interface HelmRequest {
  /** The chart's files, with its subcharts. */
  readonly files: ReadonlyMap<string, Buffer>;
  readonly values: unknown;
  readonly releaseName: string;
  readonly namespace: string;
  readonly isUpgrade: boolean;
  readonly capabilities: Capabilities | undefined;
}

const maxOutputMebibytes = 32;
const maxMemoryMebibytes = 700;
/** The shell's status for a program that it cannot find. */
const notFound = 127;

/** What the real `helm template` prints. It gets no cluster, no plugin and none of the user's settings. */
export function runHelm(request: HelmRequest, { signal }: Operation): Promise<string> {
  const { files, values, releaseName, namespace, isUpgrade, capabilities } = request;
  const render = async (scratch: string): Promise<string> => {
    const chart = join(scratch, 'chart');
    await writeFiles(chart, files);
    const args = [
      ...['template', '--values=-', `--namespace=${namespace}`, `--is-upgrade=${isUpgrade}`],
      ...(capabilities ? [`--kube-version=${capabilities.version}`, `--api-versions=${capabilities.apiVersions}`] : []),
      ...['--', releaseName, chart],
    ];
    const options = {
      signal,
      cwd: scratch,
      env: helmEnvironment(scratch),
      input: JSON.stringify(values),
      maxOutputMebibytes,
    };
    // A template can ask for any amount of memory, and Node cannot limit a child's.
    const limited = ['-c', `ulimit -d ${maxMemoryMebibytes * 1024} 2>/dev/null; exec helm "$@"`, 'sh', ...args];
    const { status, stdout, stderr } = await (process.platform === 'win32'
      ? runProgram('helm', args, options)
      : runProgram('/bin/sh', limited, options));
    if (status === 0) return stdout.toString();
    if (status === notFound) {
      const remedy = 'Install Helm 3 or 4, and put it on PATH.';
      throw new FluxstrapError('missing-program', { summary: 'The program helm was not found', remedy });
    }
    const words = stderr.replaceAll(`${chart}${sep}`, '').replace(/^Error: |\s*Use --debug flag.*/gs, '');
    const isOutOfMemory = /^(?:fatal error|runtime): .*(?:out of|cannot allocate) memory/m.test(stderr);
    const detail = isOutOfMemory ? `It needs more than ${maxMemoryMebibytes} MiB of memory.` : words.trim();
    throw new FluxstrapError('manifests', { summary: `helm cannot render the release ${releaseName}`, detail });
  };
  return withRenderSlot(signal, () => withScratch(render));
}

export function helmEnvironment(scratch: string): NodeJS.ProcessEnv {
  const { PATH, PATHEXT, SystemRoot, HOME } = process.env;
  const homes = ['CACHE', 'CONFIG', 'DATA'].map((name) => [`HELM_${name}_HOME`, join(scratch, 'home')]);
  return {
    // A version manager's `helm` needs HOME to find the real one.
    ...{ PATH, PATHEXT, SystemRoot, HOME },
    ...Object.fromEntries(homes),
    KUBECONFIG: join(scratch, 'no-kubeconfig'),
    GOMEMLIMIT: `${maxMemoryMebibytes / 2}MiB`,
  };
}
