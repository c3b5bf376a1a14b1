# HTTPS on any Git server, with one token that pushes and another that only reads, for the cluster.

terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
  }
}

variable "push_token" {
  type      = string
  sensitive = true
}

variable "read_token" {
  type      = string
  sensitive = true
}

provider "flux" {
  kubernetes = { config_path = "~/.kube/config", config_context = "production" }
  git = {
    url     = "https://git.example.com/platform/fleet.git"
    http    = { username = "git", password = var.push_token }
    cluster = { http = { username = "git", password = var.read_token } }
  }
}

resource "flux_bootstrap_git" "this" {
  path                    = "clusters/production"
  deletion_guard          = true
  repository_files_format = "digest"
}
