/** The keys under one prefix of an etcd. Keys and values are in base64, as its JSON gateway has them. */
export interface Snapshot {
  readonly url: string;
  readonly prefix: string;
  readonly values: ReadonlyMap<string, string>;
}

/** etcd's default limit on the operations of one transaction. */
const maxOperations = 128;

export async function takeSnapshot(url: string, prefix: string): Promise<Snapshot> {
  // The range ends before `0`, which is the character after `/`.
  const { kvs = [] } = await call(url, 'range', { key: btoa(`${prefix}/`), range_end: btoa(`${prefix}0`) });
  // The API server renews its own lease, and would fail to if that were set back.
  const kept = kvs.filter(({ key }) => !atob(key).startsWith(`${prefix}/leases/kube-system/apiserver-`));
  return { url, prefix, values: new Map(kept.map(({ key, value }) => [key, value])) };
}

/**
 * Deletes the keys that were added since, sets back the others, and returns how many differed. Finalizers and admission
 * have no say in this. An API server without a watch cache sees the changes as it would those of another API server.
 */
export async function restoreSnapshot({ url, prefix, values }: Snapshot): Promise<number> {
  const { values: current } = await takeSnapshot(url, prefix);
  const added = [...current.keys()].filter((key) => !values.has(key));
  const changed = [...values].filter(([key, value]) => current.get(key) !== value);
  const operations = [
    ...added.map((key) => ({ request_delete_range: { key } })),
    ...changed.map(([key, value]) => ({ request_put: { key, value } })),
  ];
  for (let start = 0; start < operations.length; start += maxOperations) {
    await call(url, 'txn', { success: operations.slice(start, start + maxOperations) });
  }
  return operations.length;
}

interface Reply {
  readonly kvs?: readonly { readonly key: string; readonly value: string }[];
}

async function call(url: string, method: string, request: object): Promise<Reply> {
  const response = await fetch(`${url}/v3/kv/${method}`, { method: 'POST', body: JSON.stringify(request) });
  if (!response.ok) throw new Error(`etcd answered ${response.status} to a ${method}: ${await response.text()}`);
  return (await response.json()) as Reply;
}
