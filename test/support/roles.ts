import { type Cluster, eventually } from '../lab/lab.js';

/** Gives the user `nobody` a ClusterRole, whose rules must allow listing namespaces. */
export async function grantNobody(cluster: Cluster, name: string, rules: readonly object[]) {
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name } };
  const subjects = [{ kind: 'User', name: 'nobody' }];
  await cluster.apply([
    { ...rbac, kind: 'ClusterRole', rules },
    { ...rbac, kind: 'ClusterRoleBinding', roleRef: { kind: 'ClusterRole', name }, subjects },
  ]);
  // The API server authorises from a cache, which gets the role a moment after the write.
  await eventually(() => cluster.kubectl('get', '--raw=/api/v1/namespaces?limit=1', '--as=nobody'));
}
