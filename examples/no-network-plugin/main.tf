# A cluster with no network plugin, as on Talos or bare metal, where Flux's pods cannot start.
# Commit cilium.yaml to clusters/metal first. fluxstrap installs that release with helm, and Flux then takes it over.
# No kubelet ran in the tests of install_first: they show the take-over of a small chart, not that Cilium starts.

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
  kubernetes = { config_path = "~/.kube/config", config_context = "metal" }
  git = {
    url  = "https://git.example.com/platform/fleet.git"
    http = { username = "git", password = var.git_token }
  }
}

resource "flux_bootstrap_git" "this" {
  path                    = "clusters/metal"
  deletion_guard          = true
  install_first           = ["HelmRelease/kube-system/cilium"]
  repository_files_format = "digest"
}
