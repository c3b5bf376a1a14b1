- target: { kind: Kustomization }
  patch: '[{ "op": "add", "path": "/spec/timeout", "value": "3m" }]'
