import { spawn } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Client, credentials, status } from '@grpc/grpc-js';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createScratch } from '../../../src/support/scratch.js';
import { installProvider } from '../../../src/terraform/install.js';
import { createIdentity, type Identity } from '../../../src/terraform/plugin/certificate.js';
import { nodeProvider } from '../../../src/terraform/provider-files.js';
import { startProgram } from '../../lab/processes.js';
import { buildSample, readJournal } from './sample.js';

const scratch = createScratch();
const terraform = createIdentity();
const asIs = (bytes: Buffer) => bytes;
let executable: string;

beforeAll(async () => {
  const distDir = join(scratch.path, 'dist');
  await buildSample(distDir);
  const [folder = ''] = await installProvider(await nodeProvider(distDir), { dir: join(scratch.path, 'mirror') });
  executable = join(folder, 'terraform-provider-flux');
});
afterAll(scratch.remove);

/** Starts the provider as Terraform does, under a shell that stands for Terraform's process. */
async function start() {
  const temporary = mkdtempSync(join(scratch.path, 't'));
  const journal = `${temporary}.journal`;
  const env = {
    PATH: process.env.PATH,
    TMPDIR: temporary,
    SAMPLE_JOURNAL: journal,
    PLUGIN_CLIENT_CERT: terraform.certificate.toString(),
    TF_PLUGIN_MAGIC_COOKIE: 'd602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2',
  };
  const parent = spawn('/bin/sh', ['-c', '"$0"; true', executable], { env });
  onTestFinished(() => void parent.kill('SIGKILL'));
  // The pipes close when the provider has ended too.
  const ended = once(parent, 'close');
  const handshake = String((await once(parent.stdout, 'data'))[0]);
  const [, , network, address, , certificate = ''] = handshake.split('|');
  const connect = (identity: Identity) => {
    const trust = Buffer.from(new X509Certificate(Buffer.from(certificate, 'base64')).toString());
    const tls = credentials.createSsl(trust, Buffer.from(identity.privateKey), Buffer.from(`${identity.certificate}`));
    const options = { 'grpc.ssl_target_name_override': 'localhost', 'grpc.enable_http_proxy': 0 };
    const client = new Client(network === 'unix' ? `unix:${address}` : `${address}`, tls, options);
    onTestFinished(() => client.close());
    return client;
  };
  const expectCleanEnd = async () => {
    await ended;
    expect(readJournal(journal)).toMatchObject([{ event: 'close' }]);
    expect(readdirSync(temporary)).toEqual([]);
  };
  return { parent, handshake, connect, expectCleanEnd };
}

const ask = (client: Client, path: string) =>
  new Promise((resolve) => {
    client.makeUnaryRequest(path, asIs, asIs, Buffer.alloc(0), (error) => resolve(error?.code ?? status.OK));
  });

test('explains itself when it is run by hand', async () => {
  const result = await startProgram(executable, [], { env: { PATH: process.env.PATH } }).finished;
  expect(result).toEqual({ status: 1, stdout: '', stderr: expect.stringContaining('required_providers') });
});

test("answers only to Terraform's certificate, and exits when asked", async () => {
  const { handshake, connect, expectCleanEnd } = await start();
  expect(handshake).toMatch(/^1\|6\|(unix|tcp)\|[^|]+\|grpc\|[A-Za-z0-9+/]+\n$/);
  expect(await ask(connect(createIdentity()), '/tfplugin6.Provider/GetProviderSchema')).toBe(status.UNAVAILABLE);
  expect(await ask(connect(terraform), '/plugin.GRPCController/Shutdown')).toBe(status.OK);
  await expectCleanEnd();
});

test('exits when its parent dies', async () => {
  const { parent, expectCleanEnd } = await start();
  parent.kill('SIGKILL');
  await expectCleanEnd();
});

test("exits when Terraform's connection ends, though a launcher in between lives on", async () => {
  const { connect, expectCleanEnd } = await start();
  const client = connect(terraform);
  const stream = client.makeServerStreamRequest('/plugin.GRPCStdio/StreamStdio', asIs, asIs, Buffer.alloc(0));
  stream.on('error', () => {});
  await ask(client, '/tfplugin6.Provider/GetProviderSchema');
  stream.cancel();
  await expectCleanEnd();
});
