import { afterAll, vi } from 'vitest';

// Vitest runs this before each test file. The files of one worker share its process, so each must leave that as it found it.
afterAll(() => {
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
  vi.restoreAllMocks();
  vi.useRealTimers();
});
