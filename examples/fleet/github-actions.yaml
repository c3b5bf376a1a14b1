# Save as .github/workflows/fleet.yaml in the repository that holds fleet.yaml.
name: fleet

on:
  push:
    branches: [main]
    # Only this file, so that fluxstrap's own commits start no run.
    paths: [fleet.yaml]
  workflow_dispatch:

concurrency: fleet

permissions:
  contents: read

jobs:
  apply:
    runs-on: ubuntu-latest
    strategy:
      # One shard's failure must not cancel the others. Set no max-parallel: shards wait for each other's waves.
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install fluxstrap
        # The file that `npm ci && npm pack` makes in a checkout of fluxstrap.
        run: npm install --global ./tools/fluxstrap-*.tgz
      - name: Write the kubeconfig
        env:
          FLEET_KUBECONFIG: ${{ secrets.FLEET_KUBECONFIG }}
        run: umask 077 && printenv FLEET_KUBECONFIG > "$RUNNER_TEMP/kubeconfig"
      - name: Apply this shard
        env:
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
          GIT_PASSWORD: ${{ secrets.FLEET_GIT_PASSWORD }}
          FACTORY_7_TOKEN: ${{ secrets.FACTORY_7_TOKEN }}
        run: fluxstrap fleet apply fleet.yaml --shard ${{ matrix.shard }}/${{ strategy.job-total }}
