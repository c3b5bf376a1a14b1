import type { Host } from '../../hosts/host.js';
import type { ClusterRun } from '../model/connections.js';
import type { Step } from '../model/step.js';

/** One write, as shown in the output and in JSON. */
export interface Write {
  /** Such as `create`, `apply`, `suspend`, `delete`, `commit` or `add-deploy-key`. */
  readonly action: string;
  /** Such as `Deployment flux-system/source-controller`, a path in Git, or `Deploy key <title>`. */
  readonly object: string;
}

/** What a step tells the later steps and the run. */
export interface StepResult {
  /** The verdict of a health check. */
  readonly healthy?: boolean;
  /** The link to the pull request that was opened. */
  readonly pullRequest?: string;
  readonly deployToken?: Awaited<ReturnType<Host['addDeployToken']>>;
  /** The steps to record, if they differ from the step that ran. */
  readonly performed?: readonly Step[];
}

export interface StepContext extends ClusterRun {
  readonly host: Host;
  /** The results of the earlier steps. */
  readonly results: StepResult;
  perform(steps: readonly Step[]): Promise<void>;
}
