// A process that publishes one file and ends without closing anything.
import { GitRemotes } from '../../../src/git/remotes.js';
import { runOperation } from '../../../src/support/operation.js';

const [url = '', path = ''] = process.argv.slice(2);
const branch = new GitRemotes().branch({ url, branch: 'main', login: { kind: 'none' } }, {});
const prepare = async () => ({ files: new Map([[path, path]]), message: `Add ${path}` });
await runOperation({ timeout: 200_000 }, (operation) =>
  branch.publish({ author: { name: 'Flux', email: '' }, prepare }, operation),
);
