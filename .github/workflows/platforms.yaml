name: Other platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - run: npm ci && npm run release && npm pack --pack-destination release/cli && cp scripts/smoke.sh release/cli
      - uses: actions/upload-artifact@v4
        with:
          name: builds
          path: release/cli

  alpine:
    needs: build
    runs-on: ${{ matrix.host.runner }}
    timeout-minutes: 10
    strategy:
      fail-fast: false
      matrix:
        host:
          - { runner: ubuntu-24.04, platform: linux_amd64 }
          - { runner: ubuntu-24.04-arm, platform: linux_arm64 }
        image:
          - { name: "hashicorp/terraform:1.15", program: terraform }
          - { name: "ghcr.io/opentofu/opentofu:1.11", program: tofu }
          # It has gcompat.
          - { name: "ghcr.io/runatlantis/atlantis:latest", program: terraform }
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: builds
      - run: unzip -q fluxstrap_*_${{ matrix.host.platform }}.zip -d cli
      - run: >-
          docker run --rm --read-only --tmpfs /tmp:exec --user 1000 --env HOME=/tmp --volume "$PWD:/builds:ro"
          --entrypoint sh ${{ matrix.image.name }} /builds/smoke.sh /builds/cli/fluxstrap ${{ matrix.image.program }}

  desktop:
    needs: build
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: macos-15, platform: darwin_arm64 }
          - { runner: windows-2025, platform: windows_amd64 }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: builds
      - uses: actions/setup-node@v5
        with:
          node-version: "20.19"
          package-manager-cache: false
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - name: The standalone build
        run: unzip -q fluxstrap_*_${{ matrix.platform }}.zip -d cli && sh smoke.sh "$PWD/cli/fluxstrap" terraform
      - name: The npm package
        run: npm install --global ./fluxstrap-*.tgz && sh smoke.sh fluxstrap terraform
