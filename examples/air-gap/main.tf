# Nothing leaves the network: the built-in Flux release, images from your registry, and your own Git server.
# For other releases, set release_mirror in place of embedded_manifests. Write-only attributes need version 1.11.

terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
  }
}

variable "git_token" {
  type      = string
  sensitive = true
}

variable "registry_login" {
  description = "user:password"
  type        = string
  sensitive   = true
  ephemeral   = true
}

provider "flux" {
  kubernetes = { config_path = "~/.kube/config", config_context = "factory" }
  git = {
    url  = "https://git.example.com/platform/fleet.git"
    http = { username = "git", password = var.git_token }
  }
}

resource "flux_bootstrap_git" "this" {
  path                    = "clusters/factory"
  deletion_guard          = true
  repository_files_format = "digest"
  embedded_manifests      = true

  registry                = "registry.example.com/fluxcd"
  image_pull_secret       = "registry"
  registry_credentials_wo = var.registry_login
  secrets_wo_version      = 1
}
