import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { eventually, type Lab, startLab } from '../../lab/lab.js';
import { reservePort } from '../../lab/ports.js';
import { startDaemon } from '../../lab/processes.js';
import { program } from '../../lab/programs.js';

let lab: Lab;

beforeAll(async () => {
  lab = await startLab();
});

afterAll(() => lab.stop());
afterEach(() => void vi.unstubAllEnvs());

test('a server dies with the process that started it, even after SIGKILL', async () => {
  const port = await reservePort();
  onTestFinished(port.release);
  const isListening = () => {
    const socket = connect(port.number, '127.0.0.1');
    return once(socket, 'connect').then(
      () => Boolean(socket.destroy()),
      () => false,
    );
  };
  const server = `require('net').createServer().listen(${port.number}, '127.0.0.1')`;
  const script = `
    import { startProgram } from ${JSON.stringify(new URL('../../lab/processes.ts', import.meta.url))};
    startProgram(process.execPath, ['-e', ${JSON.stringify(server)}]);`;
  const parent = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], { stdio: 'ignore' });
  onTestFinished(() => void parent.kill('SIGKILL'));
  await eventually(isListening);
  parent.kill('SIGKILL');
  await eventually(async () => expect(await isListening()).toBe(false));
});

test('a server that fails to start is reported with the end of its log', async () => {
  const daemon = startDaemon('sh', ['-c', 'echo no such flag >&2; exit 2'], { log: join(lab.dir, 'broken.log') });
  await expect(daemon.until(async () => false)).rejects.toThrow(/broken exited while starting.*no such flag/s);
});

test('flux is taken from PATH only in the pinned version; otherwise the error says what to install', async () => {
  const flux = join(lab.dir, 'flux');
  vi.stubEnv('PATH', lab.dir);
  vi.stubEnv('XDG_CACHE_HOME', lab.dir);
  await writeFile(flux, '#!/bin/sh\necho flux version 2.8.8\n', { mode: 0o755 });
  expect(await program('flux')).toBe(flux);
  await writeFile(flux, '#!/bin/sh\necho flux version 2.7.0\n');
  await expect(program('flux')).rejects.toThrow(/^Install micromamba/);
});
