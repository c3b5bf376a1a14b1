# A login for `fluxstrap diff`, `fleet diff`, `fleet plan`, `fleet status` and `--dry-run`: it can only get and list, and
# has no right to Secrets. It can read ConfigMaps and workloads, and so any password that is written into one.
#
# RBAC cannot subtract, so "everything but Secrets" has to be a list. Add the API group of each operator that you run to
# the last rule: fluxstrap cannot tell what an object holds or owns unless it may read it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fluxstrap-reader
rules:
  # Never "*" in the core group, which has Secrets, and proxies to nodes and pods.
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - events
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [get, list]
  - apiGroups:
      # Kubernetes
      - admissionregistration.k8s.io
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - apps
      - autoscaling
      - batch
      - coordination.k8s.io
      - discovery.k8s.io
      - events.k8s.io
      - flowcontrol.apiserver.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - resource.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
      # Flux
      - helm.toolkit.fluxcd.io
      - image.toolkit.fluxcd.io
      - kustomize.toolkit.fluxcd.io
      - notification.toolkit.fluxcd.io
      - source.extensions.fluxcd.io
      - source.toolkit.fluxcd.io
      # Your operators. `kubectl api-versions` lists the groups.
      # - postgresql.cnpg.io
    resources: ["*"]
    verbs: [get, list]
---
# Not in Flux's namespace, so that it can be made before the install, and outlives an uninstall.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fluxstrap-reader
  namespace: default
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fluxstrap-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fluxstrap-reader
subjects:
  - kind: ServiceAccount
    name: fluxstrap-reader
    namespace: default
