import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { withScratch } from '../../../src/support/scratch.js';

test('on Windows, a .cmd file is found by its bare name, and cmd.exe gets its arguments as text', () =>
  withScratch(async (folder) => {
    await writeFile(join(folder, 'login.cmd'), '', { mode: 0o755 });
    await writeFile(join(folder, 'cmd.exe'), '#!/bin/sh\nprintf "%s\\n" "$@"\n', { mode: 0o755 });
    for (const [name, value] of Object.entries({ comspec: join(folder, 'cmd.exe'), PATHEXT: '.exe;.cmd' }))
      vi.stubEnv(name, value);
    const platform = vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
    onTestFinished(() => {
      platform.mockRestore();
      vi.unstubAllEnvs();
    });
    const { runProgram } = await import('../../../src/support/program.js');

    const options = { env: { PATH: folder }, signal: new AbortController().signal };
    const { stdout } = await runProgram('login', ['a&b'], options);
    expect(stdout.toString().split('\n')).toEqual(['/d', '/s', '/c', '"login ^"a^&b^""', '']);
  }));
