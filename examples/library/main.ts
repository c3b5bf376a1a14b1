// Repairs a cluster if it has drifted: GIT_PASSWORD=... npx tsx main.ts URL KUBECONFIG
import { type BootstrapOptions, bootstrap, FluxstrapError, findDrift } from 'fluxstrap';

const [url = '', configPath] = process.argv.slice(2);
const options: BootstrapOptions = {
  git: { url, http: { password: process.env.GIT_PASSWORD, certificateAuthority: process.env.GIT_CA } },
  kubernetes: { configPath },
  path: 'clusters/production',
  deletionGuard: true,
};

try {
  const drift = await findDrift(options);
  for (const reason of drift) console.log(reason);
  if (drift.length > 0) {
    const { version, commit } = await bootstrap(options, { timeout: 600_000 });
    console.log(`Flux ${version} runs from ${commit}`);
  }
} catch (error) {
  if (!(error instanceof FluxstrapError)) throw error;
  console.error(`${error.code}: ${error.message}`);
  process.exitCode = 1;
}
