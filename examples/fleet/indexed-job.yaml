# kubectl create configmap fleet --from-file=fleet.yaml
# kubectl create secret generic fleet-kubeconfig --from-file=config=PATH
# kubectl create secret generic fleet-env --from-env-file=PATH   # GIT_PASSWORD and FACTORY_7_TOKEN
# kubectl create -f indexed-job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: fleet-apply-
spec:
  completionMode: Indexed
  # Keep these two and SHARDS equal: shards wait for each other's waves.
  completions: 4
  parallelism: 4
  # A second attempt finishes what the first left, and one shard's failure stops no other.
  backoffLimitPerIndex: 1
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: fluxstrap
          # An image of your own, with Node, git and fluxstrap.
          image: registry.example.com/platform/fluxstrap:0.1.0
          command: [sh, -c]
          # Kubernetes counts from 0, and --shard from 1.
          args:
            - exec fluxstrap fleet apply /fleet/fleet.yaml --shard "$((JOB_COMPLETION_INDEX + 1))/$SHARDS"
          env:
            - { name: SHARDS, value: "4" }
            - { name: KUBECONFIG, value: /kube/config }
            - { name: HOME, value: /tmp }
          envFrom:
            - secretRef: { name: fleet-env }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: fleet, mountPath: /fleet, readOnly: true }
            - { name: kubeconfig, mountPath: /kube, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: fleet, configMap: { name: fleet } }
        - { name: kubeconfig, secret: { secretName: fleet-kubeconfig } }
        - { name: tmp, emptyDir: {} }
