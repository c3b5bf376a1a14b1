# One provider block for any number of clusters. Their commits leave together, so raise -parallelism.

terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
  }
}

variable "git_token" {
  type      = string
  sensitive = true
}

locals {
  clusters = {
    staging      = { log_level = "debug" }
    eu-central-1 = { log_level = "info" }
    us-east-1    = { log_level = "info" }
  }
}

provider "flux" {
  git = {
    url  = "https://git.example.com/platform/fleet.git"
    http = { username = "git", password = var.git_token }
  }
}

resource "flux_bootstrap_git" "cluster" {
  for_each = local.clusters

  kubernetes              = { config_path = "~/.kube/config", config_context = each.key }
  path                    = "clusters/${each.key}"
  deletion_guard          = true
  log_level               = each.value.log_level
  repository_files_format = "digest"
}
