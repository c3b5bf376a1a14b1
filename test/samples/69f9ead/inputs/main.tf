terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
  }
}

variable "git_url" {}
variable "git_password" {}

provider "flux" {
  kubernetes = { config_path = "prod.kubeconfig" }
  git = {
    url     = var.git_url
    http    = { username = "deploy", password = var.git_password, certificate_authority = file("ca.pem") }
    cluster = { url = "https://git.invalid/fleet.git", http = { username = "git", password = "token" } }
  }
}

resource "flux_bootstrap_git" "this" {
  path                    = "clusters/prod"
  version                 = "v2.8.8"
  components              = ["kustomize-controller", "source-controller"]
  health_check            = "skip"
  repository_files_format = "digest"
  size                    = "small"
  decryption_secret       = "sops-age"
  controllers = {
    kustomize = { service_account_annotations = { "example.com/role" = "prod" } }
  }
  variables              = { env = "prod" }
  extra_files            = { "team.yaml" = file("team.yaml") }
  kustomization_override = file("override.yaml")
  secrets_wo             = { sops-age = { "age.agekey" = file("placeholder.txt") } }
  secrets_wo_version     = 1
}

resource "flux_install" "this" {
  kubernetes   = { config_path = "edge.kubeconfig" }
  version      = "v2.8.8"
  components   = ["kustomize-controller", "source-controller"]
  health_check = "skip"
  multitenant  = true
  controllers = {
    source = { args = ["--concurrent=6"] }
  }
  variables = { env = "edge" }
  patches   = file("patches.yaml")
  sync = {
    url         = "https://git.invalid/apps.git"
    branch      = "stable"
    path        = "clusters/edge"
    username    = "git"
    password_wo = "token"
  }
}
