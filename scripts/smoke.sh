#!/bin/sh
# Shows that a build starts on this system, with no cluster: it installs its provider, and Terraform plans with it.
# Usage: smoke.sh <fluxstrap> <terraform or tofu>
set -eu
fluxstrap=$1
terraform=$2
work=$(mktemp -d)
trap 'cd / && rm -rf "$work"' EXIT
cd "$work"

cat > main.tf <<'EOF'
terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
  }
}

# Its output is unknown in the plan, so nothing is contacted.
resource "terraform_data" "cluster" { input = "https://127.0.0.1:1" }

provider "flux" {
  kubernetes = { host = terraform_data.cluster.output }
  git        = { url = "ssh://git@127.0.0.1:1/fleet.git" }
}

resource "flux_bootstrap_git" "this" { path = "clusters/smoke" }
EOF

"$fluxstrap" --version
"$fluxstrap" provider install --dir mirror
"$terraform" init -no-color -plugin-dir=mirror
"$terraform" plan -no-color | grep 'Plan: 2 to add'
