# A busy repository that holds much else. Flux checks out two folders, and its objects have names of their own.

terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
  }
}

variable "git_token" {
  type      = string
  sensitive = true
}

provider "flux" {
  kubernetes = { config_path = "~/.kube/config", config_context = "production" }
  git = {
    url                     = "https://git.example.com/company/monorepo.git"
    http                    = { username = "git", password = var.git_token }
    commit_message_appendix = "[skip ci]"
  }
}

resource "flux_bootstrap_git" "this" {
  path                    = "deploy/clusters/production"
  deletion_guard          = true
  repository_files_format = "digest"
  sparse_checkout         = ["deploy/clusters/production", "deploy/apps"]
  git_repository_name     = "monorepo"
  kustomization_name      = "production"

  kustomization_override = <<-YAML
    apiVersion: kustomize.config.k8s.io/v1beta1
    kind: Kustomization
    resources:
      - gotk-components.yaml
      - gotk-sync.yaml
    patches:
      - target: { kind: GitRepository, name: monorepo }
        patch: |
          - { op: add, path: /spec/timeout, value: 3m }
  YAML
}
