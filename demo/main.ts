import { join } from 'node:path';
import { installPrograms } from '../test/lab/install-programs.js';
import { type Lab, startLab } from '../test/lab/lab.js';
import type { Repository } from '../test/lab/repository.js';
import { fluxModule } from '../test/support/hcl.js';
import { installProviderIn, runCli } from '../test/support/product.js';

const names = ['berlin', 'lagos', 'lima'];
const login = { username: 'demo', password: 'demo-password' };
const shop = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\n  namespace: default\n';
const database = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: orders, namespace: default }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 10Gi } } }
`;

console.log(`This demo runs real Terraform, real Kubernetes API servers and a real Git server, all on loopback.
No pod can run here, so Flux's controllers are a stand-in.`);
await installPrograms(['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'kustomize', 'terraform']);
const lab = await startLab();
process.once('SIGINT', () => void lab.stop().finally(() => process.exit(130)));
try {
  await demonstrate(lab);
} finally {
  heading('Cleaning up');
  await lab.stop();
}

async function demonstrate(lab: Lab): Promise<void> {
  heading(`Starting ${names.length} clusters and one repository `);
  const [server, mirror] = await Promise.all([lab.gitServer({ tls: true, login }), installProviderIn(lab)]);
  const files = Object.fromEntries(
    names.flatMap((name) => [
      [`clusters/${name}/shop.yaml`, shop],
      [`clusters/${name}/database.yaml`, database],
    ]),
  );
  const repository = await server.createRepository('fleet', { files });
  const git = { url: repository.url, http: { ...login, certificate_authority: server.ca } };
  const sites = await Promise.all(
    names.map(async (name) => {
      const [cluster, terraform] = await Promise.all([lab.cluster(), lab.workspace({ mirror })]);
      await terraform.write(
        fluxModule({ git, kubernetes: { config_path: cluster.kubeconfig } }, { path: `clusters/${name}` }),
      );
      await terraform.init();
      return { name, cluster, terraform };
    }),
  );

  heading('terraform apply, in separate processes at once, all pushing to one branch');
  await Promise.all(sites.map(async ({ name, terraform }) => show(await terraform.apply(), /Creation complete/, name)));
  show(await repository.git('log', '--format=%h %s', '--name-only', `-${names.length}`), /./);

  await checkPullRequest(lab, repository);

  const [broken] = sites;
  if (!broken) return;
  const { name, cluster, terraform } = broken;
  const workload = async (): Promise<string> =>
    `The workload in ${name} is ${(await cluster.get('/api/v1/namespaces/default/configmaps/shop')) ? 'there' : 'gone'}.`;
  heading(`Replacing the cluster ${name} with an empty one`);
  await cluster.rebuild();
  show(await workload(), /./);

  heading('terraform plan');
  show((await terraform.plan()).output, /^\s+(# flux|[~-] |[\]}])|^Plan:/);

  heading('terraform apply');
  show(await terraform.apply(), /complete/);
  show(await workload(), /./);
  show(await cluster.kubectl('get', 'kustomizations', '--all-namespaces'), /./);
  show((await terraform.plan()).output, /^(No changes|Plan:)/);
}

async function checkPullRequest(lab: Lab, repository: Repository): Promise<void> {
  const file = `clusters/${names[0]}/database.yaml`;
  heading(`A pull request deletes ${file}`);
  await repository.createBranch('tidy-up');
  await repository.commit({ [file]: null }, { branch: 'tidy-up', message: 'Tidy up' });
  const cwd = join(lab.dir, 'checkout');
  await repository.git('clone', '--quiet', repository.dir, cwd);

  const args = ['diff', '--base', 'main', '--head', 'origin/tidy-up'];
  heading(`fluxstrap ${args.join(' ')}`);
  const { status, stdout, stderr } = await runCli(lab, args, { cwd });
  if (!stdout) throw new Error(stderr);
  show(stdout, /./);
  show(`The exit code is ${status}, so CI would block the merge.`, /./);
}

function heading(text: string): void {
  console.log(`\n► ${text}`);
}

function show(output: string, wanted: RegExp, label?: string): void {
  for (const line of output.split('\n')) if (wanted.test(line)) console.log(`  ${label ? `${label}: ` : ''}${line}`);
}
