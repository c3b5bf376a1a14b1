import type { DeployKey, Host, HostAccess } from '../../hosts/host.js';
import type { AppLogin, HostSpec } from '../../spec/git-host.js';
import { type Operation, runOperation } from '../../support/operation.js';
import { SharedWork } from '../../support/shared-work.js';

interface Shared<T> {
  readonly work: SharedWork<T>;
  usableUntil: number;
}

/** In milliseconds. A push that starts with a token goes on with it through its retries. */
const renewalMargin = 20 * 60_000;

/** What the runs of one engine share of their Git hosts. */
export class Hosts {
  readonly #tokens = new Map<string, Shared<string>>();
  readonly #listings = new Map<string, Shared<DeployKey[]>>();

  /** All callers get the same token until it is renewed, so that they share one branch and its pushes. */
  appToken(app: AppLogin, certificateAuthority: string | undefined, operation: Operation): Promise<string> {
    const request = {
      ...app,
      appId: String(app.appId),
      installationId: app.installationId?.toString(),
      certificateAuthority,
    };
    return share(this.#tokens, JSON.stringify(request), operation, async (shared) => {
      const { mintInstallationToken } = await import('../../hosts/github-app.js');
      const { token, expiresAt } = await mintInstallationToken(request, shared);
      return [token, expiresAt - Math.min(renewalMargin, (expiresAt - Date.now()) / 2)];
    });
  }

  async open(spec: HostSpec, operation: Operation): Promise<Host> {
    const { openHost } = await import('../../hosts/host.js');
    const open = async (): Promise<Host> => openHost(await this.#accessTo(spec, operation), operation);
    return spec.login.kind === 'token' ? open() : reopening(open);
  }

  /** Runs that ask at the same time get one listing, since a fleet's keys fill many pages. */
  deployKeys(spec: HostSpec, operation: Operation): Promise<DeployKey[]> {
    return share(this.#listings, JSON.stringify(spec), operation, async (shared) => [
      await (await this.open(spec, shared)).deployKeys(),
      0,
    ]);
  }

  async #accessTo({ login, ...place }: HostSpec, operation: Operation): Promise<HostAccess> {
    const token =
      login.kind === 'token' ? login.token : await this.appToken(login, place.certificateAuthority, operation);
    return { ...place, token };
  }
}

type Methods<T> = Record<keyof T, (...args: never[]) => Promise<unknown>>;

/** An object that is opened anew for each call, and so never uses a token that has run out. */
export async function reopening<T extends Methods<T>>(open: () => Promise<T>): Promise<T> {
  const names = Object.keys(await open()) as (keyof T)[];
  const methods = names.map((name) => [name, async (...args: never[]) => (await open())[name](...args)]);
  return Object.fromEntries(methods) as T;
}

/** Shares one `fetch` among callers. It returns a value, and the time until which later callers may reuse it. */
function share<T>(
  known: Map<string, Shared<T>>,
  key: string,
  operation: Operation,
  fetch: (operation: Operation) => Promise<readonly [T, number]>,
): Promise<T> {
  const earlier = known.get(key);
  if (earlier && !earlier.work.failed && Date.now() < earlier.usableUntil) return earlier.work.join(operation);
  const entry: Shared<T> = {
    usableUntil: Number.POSITIVE_INFINITY,
    work: new SharedWork(async ({ signal, report }) => {
      // An operation of its own, because a host's connections close when theirs ends.
      const controls = { timeout: Number.POSITIVE_INFINITY, signal, onProgress: report };
      const [value, usableUntil] = await runOperation(controls, fetch);
      entry.usableUntil = usableUntil;
      return value;
    }),
  };
  known.set(key, entry);
  return entry.work.join(operation);
}
