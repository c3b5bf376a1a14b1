import { expect } from 'vitest';
import { type Host, type HostAccess, openHost } from '../../../src/hosts/host.js';
import { FluxstrapError } from '../../../src/support/errors.js';
import { type RunControls, runOperation } from '../../../src/support/operation.js';
import type { Fault } from '../../lab/git-server.js';
import type { HostedRepository } from '../../lab/host.js';
import type { LabHost } from '../../lab/lab.js';

/** Runs each piece of work as an operation of its own. */
export function client(server: LabHost, repository: string, changes: Partial<HostAccess & RunControls> = {}) {
  const { type, apiUrl, token, ca } = server;
  const access = { type, apiUrl, token, repository, certificateAuthority: ca, ...changes };
  return <T>(work: (host: Host) => Promise<T>) =>
    runOperation({ timeout: 120_000, ...changes }, (operation) => work(openHost(access, operation)));
}

export async function failureOf(work: Promise<unknown>) {
  const error = await work.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(FluxstrapError);
  return error as FluxstrapError;
}

/** The next requests with this method meet these faults, one each. Gives those that are left. */
export function inject(server: LabHost, method: string, ...faults: Fault[]) {
  const remove = server.intercept((request) => {
    const fault = request.method === method ? faults.shift() : undefined;
    if (faults.length === 0) remove();
    return fault;
  });
  return faults;
}

export async function mustExist(server: LabHost, name: string) {
  const repository = await server.repository(name);
  expect(repository, name).toBeDefined();
  return repository as HostedRepository;
}
