name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  platforms:
    uses: ./.github/workflows/platforms.yaml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
          package-manager-cache: false
      # A published version cannot be replaced, so find out first whether a registry would refuse it.
      - name: Check the tag and the repository
        env:
          VISIBILITY: ${{ github.event.repository.visibility }}
        run: |
          refuse() { echo "::error::$1"; exit 1; }
          version=$(node --print "require('./package.json').version")
          address="${GITHUB_REPOSITORY_OWNER,,}/flux"
          [[ $GITHUB_REF_NAME == "v$version" ]] || refuse "The tag must be v$version, as in package.json."
          [[ ${GITHUB_REPOSITORY#*/} == terraform-provider-flux ]] || refuse "The repository must be named terraform-provider-flux."
          [[ $VISIBILITY == public ]] || refuse "The repository must be public."
          grep -qF "source = \"$address\"" docs/index.md ||
            refuse "The registries will call this provider $address, but the manual gives another address."
      - uses: mamba-org/setup-micromamba@v2
      - run: npm ci
      - name: Build and sign
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
        run: |
          gpg --batch --import <<< "$GPG_PRIVATE_KEY" || true
          # Algorithm 1 is RSA. Terraform's registry refuses the elliptic curves that gpg chooses by default.
          key=$(gpg --list-secret-keys --with-colons | awk -F: '$1 == "sec" && $4 == 1 { print $5 }')
          [[ $key ]] || { echo "::error::The secret GPG_PRIVATE_KEY must hold an RSA private key."; exit 1; }
          npm run release -- --key "$key"
      # npm accepts provenance only from the repository that the package names.
      - name: Pack the npm package
        run: |
          npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          npm pack --ignore-scripts --pack-destination release
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release

  # Each destination has its own job, so that one that fails can be run again with the same files.
  provider:
    needs: [test, platforms, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      # gh keeps the release a draft until every file is uploaded, so no registry sees a part of it.
      - name: Publish the provider
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          home="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          gh release create "$GITHUB_REF_NAME" provider/* --repo="$GITHUB_REPOSITORY" --verify-tag --prerelease="$IS_PRERELEASE" \
            --notes="See [the changelog]($home/blob/$GITHUB_REF_NAME/CHANGELOG.md). [The CLI]($home/releases/tag/cli-$GITHUB_REF_NAME) has its own release."

  # A registry could take the CLI's zips and checksums for the provider's. It passes over a tag that is not a version.
  cli:
    needs: [test, platforms, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      - name: Publish the CLI
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "cli-$GITHUB_REF_NAME" cli/* ./*.tgz --repo="$GITHUB_REPOSITORY" --target="$GITHUB_SHA" \
            --prerelease="$IS_PRERELEASE" --latest=false --notes="The CLI and the npm package of $GITHUB_REF_NAME."

  npm:
    needs: [test, platforms, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      # Trusted publishing needs npm 11.5.1, which Node 24 has.
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
          package-manager-cache: false
      # Only the first release needs the token: a package must exist before it can trust a workflow.
      - name: Publish the npm package
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          if [[ $NPM_TOKEN ]]; then npm config set "${registry#*:}:_authToken" "$NPM_TOKEN"; fi
          if [[ $IS_PRERELEASE == true ]]; then export npm_config_tag=next; fi
          npm publish ./*.tgz --provenance --access=public
