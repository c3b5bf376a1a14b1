import { type BootstrapOptions, bootstrap, type Controls, type InstallOptions, install } from '../../src/index.js';
import { withEngine } from '../../src/install/engine.js';
import { resolveDirectSpec } from '../../src/spec/direct.js';
import { resolveSpec } from '../../src/spec/spec.js';
import type { Lab } from '../lab/lab.js';
import { expectOnePlan, type Step } from './one-plan.js';

/** The library's `bootstrap`, after a dry run that it must agree with. */
export function checkedBootstrap(lab: Lab, options: object, { timeout = 120_000, ...controls }: Controls = {}) {
  let planned: readonly Step[] | undefined;
  const run = async () => {
    const quiet = { timeout, onDeployKey: controls.onDeployKey };
    const dryRun = withEngine(async (engine) => engine.dryRun(resolveSpec(options), quiet));
    planned = (await dryRun.catch(() => undefined))?.steps;
    return bootstrap(options as BootstrapOptions, { timeout, ...controls });
  };
  return expectOnePlan(lab, run, ({ steps }) => ({ planned, reported: steps }));
}

/** The same for `install`. */
export function checkedInstall(lab: Lab, options: object, { timeout = 120_000, ...controls }: Controls = {}) {
  let planned: readonly Step[] | undefined;
  const run = async () => {
    const dryRun = withEngine(async (engine) => engine.dryRun(resolveDirectSpec(options), { timeout }));
    planned = (await dryRun.catch(() => undefined))?.steps;
    return install(options as InstallOptions, { timeout, ...controls });
  };
  return expectOnePlan(lab, run, ({ steps }) => ({ planned, reported: steps }));
}
