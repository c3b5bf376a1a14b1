import type { Credentials } from '../credentials.js';

export async function startStandIn(_dir: string, _credentials: Credentials): Promise<() => Promise<void>> {
  return async () => {};
}
