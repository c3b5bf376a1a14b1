import { spawn } from 'node:child_process';
import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import type { Reply } from './faults.js';
import { gitEnvironment } from './repository.js';

/** Hands one request to `git http-backend`, a CGI program, and returns once it has finished acting. */
export async function askBackend(
  request: IncomingMessage,
  body: Buffer,
  { root, user, protocolV2 }: { readonly root: string; readonly user: string; readonly protocolV2: boolean },
): Promise<Reply> {
  const url = new URL(request.url ?? '/', 'http://localhost');
  const backend = spawn('git', ['http-backend'], {
    stdio: ['pipe', 'pipe', 'ignore'],
    env: {
      ...gitEnvironment(),
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: protocolV2 ? request.headers['git-protocol']?.toString() : undefined,
      REQUEST_METHOD: request.method,
      PATH_INFO: decodeURIComponent(url.pathname),
      QUERY_STRING: url.search.slice(1),
      CONTENT_TYPE: request.headers['content-type'],
      CONTENT_LENGTH: String(body.length),
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
      REMOTE_USER: user,
    },
  });
  backend.once('error', (error) => backend.stdout.destroy(error));
  backend.stdin.on('error', () => {}).end(body);
  const output = await buffer(backend.stdout);
  const end = output.indexOf('\r\n\r\n');
  if (end < 0) return { status: 500 };
  const lines = output.subarray(0, end).toString().split('\r\n');
  const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ', 2)));
  return { status: Number.parseInt(Status, 10), headers, body: output.subarray(end + 4) };
}
