import { type Document, isAlias, isMap, isScalar, isSeq, parseAllDocuments, Scalar, type YAMLMap } from 'yaml';

/** Sets keys in a user's `auth-provider.config`. Comments and all other values stay, and JSON stays JSON. */
export function setProviderConfig(text: string, userName: string, values: Readonly<Record<string, string>>): string {
  // This schema reads every scalar as a string, so that a value such as 0123 is written back as it was.
  const documents = parseAllDocuments(text, { schema: 'failsafe' });
  const document = documents.find(({ contents }) => isMap(contents));
  const config = document && findProviderConfig(document, userName);
  if (!config) throw new Error(`It has no auth-provider config for the user "${userName}".`);
  for (const [key, value] of Object.entries(values)) {
    const existing = config.get(key, true);
    // Reusing the node keeps the comment on its line.
    const node = isScalar(existing) ? existing : new Scalar(value);
    config.set(key, Object.assign(node, { value, type: Scalar.QUOTE_DOUBLE }));
  }
  const layout = { lineWidth: 0, indentSeq: false, flowCollectionPadding: false, doubleQuotedAsJSON: true };
  const defaultKeyType = config.flow ? Scalar.QUOTE_DOUBLE : Scalar.PLAIN;
  return documents.map((each) => each.toString({ ...layout, defaultKeyType })).join('');
}

function findProviderConfig(document: Document, userName: string): YAMLMap | undefined {
  const resolve = (node: unknown): unknown => (isAlias(node) ? node.resolve(document) : node);
  const child = (node: unknown, key: string): unknown => (isMap(node) ? resolve(node.get(key, true)) : undefined);
  const users = child(document.contents, 'users');
  const user = (isSeq(users) ? users.items : []).map(resolve).find((item) => String(child(item, 'name')) === userName);
  const config = ['user', 'auth-provider', 'config'].reduce(child, user);
  return isMap(config) ? config : undefined;
}
