# yaml-language-server: $schema=../../schemas/fleet.schema.json
git:
  url: https://git.example.com/platform/fleet.git
  branch: main
  http:
    username: fluxstrap
    password: { env: GIT_PASSWORD }

defaults:
  version: v2.8.8
  interval: 5m
  deletion_guard: true

waves: [canary, production]

# Each name is a kubeconfig context, and the cluster syncs clusters/<name>.
clusters:
  - name: staging
    wave: canary
    log_level: debug
    components_extra: [image-reflector-controller, image-automation-controller]

  - name: eu-west-1
    wave: canary

  - name: eu-central-1

  - name: us-east-1
    kubernetes:
      config_context: arn:aws:eks:us-east-1:111122223333:cluster/production

  - name: factory-7
    path: clusters/edge/factory-7
    registry: registry.example.com/fluxcd
    kubernetes:
      host: https://factory-7.example.com:6443
      token: { env: FACTORY_7_TOKEN }
