git:
  url: { env: GIT_URL }
  http:
    username: deploy
    password: { env: GIT_PASSWORD }
    certificate_authority: { file: ca.pem }
  cluster:
    http:
      username: git
      password: { env: CLUSTER_PASSWORD }

defaults:
  health_check: skip
  version: v2.8.8
  components_extra: null

clusters:
  - name: prod
    kubernetes:
      config_path: prod.kubeconfig
    components: [ source-controller, kustomize-controller ]
    size: small
    decryption_secret: sops-age
    extra_files:
      team.yaml: |
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: team
          namespace: flux-system
        data:
          name: platform
    variables:
      env: prod
    controllers:
      kustomize:
        service_account_annotations:
          example.com/role: prod
    git:
      cluster:
        url: https://git.invalid/fleet.git
  - name: edge
    method: install
    kubernetes:
      config_path: edge.kubeconfig
    sync:
      url: https://git.invalid/apps.git
      username: git
      password: { env: CLUSTER_PASSWORD }
      branch: stable
    components: [ kustomize-controller, source-controller ]
    multitenant: true
    controllers:
      source:
        args: [ --concurrent=6 ]
    patches: |
      - target: { kind: Kustomization }
        patch: '[{ "op": "add", "path": "/spec/timeout", "value": "3m" }]'
    variables:
      env: edge
