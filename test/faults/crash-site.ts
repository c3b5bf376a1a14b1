import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { startLab } from '../lab/lab.js';
import { pathWith } from '../lab/programs.js';
import { login, workload } from '../support/flux.js';
import { startReleaseServer } from '../support/release-server.js';
import { commitChecker, workloadFile } from './crash-commits.js';

export type Site = Awaited<ReturnType<typeof startSite>>;

/** An empty cluster behind a front, a repository with a workload for it, and a mirror of two releases. */
export async function startSite() {
  const [lab, releases] = await Promise.all([startLab(), startReleaseServer()]);
  const stop = async () => void (await Promise.all([lab.stop(), releases.stop()]));
  try {
    const [cluster, server] = await Promise.all([
      lab.cluster(),
      lab.gitServer({ tls: true, login }),
      releases.add('v2.8.3'),
      releases.add('v2.8.8'),
    ]);
    const repository = await server.createRepository('fleet', { files: { [workloadFile]: workload() } });
    const [caFile, scratch] = [join(lab.dir, 'ca.pem'), join(lab.dir, 'tmp')];
    await Promise.all([writeFile(caFile, server.ca), mkdir(scratch)]);
    return {
      lab,
      cluster,
      server,
      repository,
      caFile,
      stop,
      front: await lab.apiFront(cluster),
      mirror: releases.url,
      env: { PATH: await pathWith(['kustomize']), HOME: lab.dir, TMPDIR: scratch, GIT_PASSWORD: login.password },
      expectCommit: commitChecker(repository, scratch),
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
