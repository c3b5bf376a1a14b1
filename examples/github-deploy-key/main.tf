# The token pushes and registers a read-only deploy key. The cluster gets that key, and never the token.

terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
  }
}

variable "github_token" {
  type      = string
  sensitive = true
}

provider "flux" {
  kubernetes = { config_path = "~/.kube/config", config_context = "production" }
  git = {
    url     = "https://github.com/example/fleet.git"
    host    = { token = var.github_token }
    cluster = { deploy_key = "read-only" }
  }
}

resource "flux_bootstrap_git" "this" {
  path                    = "clusters/production"
  deletion_guard          = true
  repository_files_format = "digest"
}
