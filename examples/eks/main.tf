# EKS tokens last 15 minutes, so the AWS CLI is run again whenever one expires.
# The cluster's values may come straight from the module that creates it: they need not be known at plan time.

terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
  }
}

variable "cluster" {
  type = object({ name = string, endpoint = string, certificate_authority_data = string })
}

variable "git_token" {
  type      = string
  sensitive = true
}

provider "flux" {
  kubernetes = {
    host                   = var.cluster.endpoint
    cluster_ca_certificate = base64decode(var.cluster.certificate_authority_data)
    exec = {
      api_version = "client.authentication.k8s.io/v1beta1"
      command     = "aws"
      args        = ["eks", "get-token", "--cluster-name", var.cluster.name]
    }
  }
  git = {
    url  = "https://git.example.com/platform/fleet.git"
    http = { username = "git", password = var.git_token }
  }
}

resource "flux_bootstrap_git" "this" {
  path                    = "clusters/${var.cluster.name}"
  deletion_guard          = true
  repository_files_format = "digest"
  toleration_keys         = ["CriticalAddonsOnly"]
}
