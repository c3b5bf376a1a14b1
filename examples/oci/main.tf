# Flux with no commit to Git: the cluster syncs signed artifacts from a registry.

terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
  }
}

variable "registry_token" {
  type      = string
  ephemeral = true
}

provider "flux" {
  kubernetes = { config_path = "~/.kube/config", config_context = "production" }
}

resource "flux_install" "this" {
  size           = "medium"
  deletion_guard = true

  sync = {
    url         = "oci://registry.example.com/platform/fleet"
    semver      = ">=1.0.0 <2"
    path        = "clusters/production"
    username    = "flux"
    password_wo = var.registry_token
    verify = {
      issuer  = "^https://token\\.actions\\.githubusercontent\\.com$"
      subject = "^https://github\\.com/example/fleet/"
    }
  }

  # Raise it after you change the token.
  secrets_wo_version = 1
}

data "flux_manifests" "this" {
  version = flux_install.this.version
}

output "images_to_mirror" {
  value = data.flux_manifests.this.images
}
