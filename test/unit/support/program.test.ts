import { constants, open } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runProgram } from '../../../src/support/program.js';
import { withScratch } from '../../../src/support/scratch.js';
import { eventually } from '../../lab/eventually.js';

/** A named pipe can be opened like this only while the helper lives to read it. */
async function leaveHelper(cwd: string, sparesHelpers: boolean) {
  const script = 'mkfifo pipe; exec 3<>pipe; (read _ <&3) >/dev/null 2>&1 &';
  const { status } = await runProgram('sh', ['-c', script], {
    cwd,
    signal: new AbortController().signal,
    sparesHelpers,
  });
  expect(status).toBe(0);
  return () => open(join(cwd, 'pipe'), constants.O_WRONLY | constants.O_NONBLOCK);
}

test('a helper ends with the program that left it', () =>
  withScratch(async (cwd) => {
    const reach = await leaveHelper(cwd, false);
    await eventually(() => expect(reach().then((pipe) => pipe.close())).rejects.toThrow('ENXIO'), { timeout: 20_000 });
  }));

test('a helper that is spared lives on', () =>
  withScratch(async (cwd) => {
    const pipe = await (await leaveHelper(cwd, true))();
    expect((await pipe.write('end\n')).bytesWritten).toBe(4);
    await pipe.close();
  }));
