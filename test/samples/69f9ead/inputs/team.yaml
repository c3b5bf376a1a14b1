apiVersion: v1
kind: ConfigMap
metadata:
  name: team
  namespace: flux-system
data:
  name: platform
