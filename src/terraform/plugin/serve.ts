import { writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Calls } from './calls.js';
import { listen } from './listen.js';
import { log } from './log.js';
import { createMethods } from './methods.js';
import { createProcedures } from './services.js';
import type { Provider } from './types.js';

// Not a secret: it only shows that Terraform, and not a user, started the program.
const magicCookie = 'd602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2';
// Terraform kills a provider two seconds after asking it to exit, and that would leave temporary folders behind.
const shutdownStepTimeoutMs = 750;
const parentCheckIntervalMs = 1000;

/** Takes over the process to serve the provider. Resolves once it listens; the process exits when Terraform is done. */
export async function serve(provider: Provider): Promise<void> {
  if (process.env.TF_PLUGIN_MAGIC_COOKIE !== magicCookie) {
    process.stderr.write(
      'This program is a provider: Terraform and OpenTofu start it themselves.\n' +
        'Name it in required_providers, then run "terraform init" or "tofu init".\n',
    );
    process.exitCode = 1;
    return;
  }

  const calls = new Calls(provider);
  const logError = (error: unknown): void => {
    for (const { summary, detail } of calls.explain(error)) log('error', detail ? `${summary}: ${detail}` : summary);
  };
  let closing = false;
  const shutDown = async (): Promise<void> => {
    if (closing) return;
    closing = true;
    calls.stop();
    for (const step of [() => calls.settled(), () => provider.close()]) {
      await Promise.race([step(), sleep(shutdownStepTimeoutMs)]).catch(logError);
    }
    // A turn of the event loop lets the last replies be sent.
    await sleep(0);
    process.exit(0);
  };

  // Terraform reads nothing from stdout after the handshake, so more output would fill the pipe and hang.
  process.stdout.write = process.stderr.write.bind(process.stderr);
  process.stderr.on('error', () => {});
  // Ctrl-C reaches the whole process group. Terraform then asks us to stop, and needs our replies to save its state.
  process.on('SIGINT', () => {});
  process.on('SIGTERM', shutDown);
  process.on('SIGHUP', shutDown);
  whenOrphaned(shutDown);

  const methods = createMethods(provider, () => calls.stop());
  const procedures = createProcedures(methods, calls, shutDown);
  const handshake = await listen({ procedures, logError }, process.env.PLUGIN_CLIENT_CERT);
  // A stray error in the work for one resource must not end the work for all the others.
  process.on('uncaughtException', logError);
  writeSync(process.stdout.fd, handshake);
}

function whenOrphaned(act: () => void): void {
  const parent = process.ppid;
  setInterval(() => {
    if (process.ppid !== parent) act();
  }, parentCheckIntervalMs).unref();
}
