# Save as .github/workflows/flux-diff.yaml in the repository that the clusters sync, and make the job a required check.
# It reads only Git, so it needs no secret. GitHub's Ubuntu runners have git, kustomize, helm and jq.
name: flux-diff

on: pull_request

concurrency:
  group: flux-diff-${{ github.event.pull_request.number }}
  cancel-in-progress: true

permissions:
  contents: read
  pull-requests: write

jobs:
  diff:
    runs-on: ubuntu-latest
    # The scripts get these as variables. An expression inside a script would let a branch's name run commands.
    env:
      BASE: ${{ github.base_ref }}
      HEAD: ${{ github.event.pull_request.head.sha }}
      NUMBER: ${{ github.event.pull_request.number }}
    steps:
      # The base, so that fluxstrap is not installed from the request. Set no filter or sparse-checkout: they make the
      # clone partial.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.base_ref }}
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install fluxstrap
        # The file that `npm ci && npm pack` makes in a checkout of fluxstrap.
        run: npm install --global ./tools/fluxstrap-*.tgz
      - name: Fetch back to the merge base
        # Git takes the last depth to mean the whole history.
        run: |
          for depth in 50 500 5000 2147483647; do
            git fetch --quiet --no-tags --depth="$depth" origin "+refs/heads/$BASE:refs/remotes/origin/$BASE" "$HEAD"
            if git merge-base "origin/$BASE" "$HEAD" > /dev/null; then break; fi
          done
      - name: Check the request
        run: fluxstrap diff --base "origin/$BASE" --head "$HEAD" --markdown > "$RUNNER_TEMP/comment.md"
      - name: Comment
        # Also after a failed check, which still fails the job.
        if: ${{ !cancelled() }}
        shell: bash
        env:
          TOKEN: ${{ github.token }}
          # The token of a fork's or Dependabot's request cannot write, so those get only the job's summary.
          MAY_COMMENT: ${{ github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]' }}
        run: |
          cd "$RUNNER_TEMP"
          marker='<!-- fluxstrap diff -->'
          # An error, such as a conflict, must not leave an earlier verdict standing.
          [ -s comment.md ] || printf '%s\n### ❌ Flux: not checked. See the log of the job.\n' "$marker" > comment.md
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
          [ "$MAY_COMMENT" = true ] || exit 0

          api() { curl --fail --silent --show-error --header "Authorization: Bearer $TOKEN" "$@"; }
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          for ((page = 1; ; page++)); do
            api "$issues/$NUMBER/comments?per_page=100&page=$page" > page.json
            id=$(jq --arg marker "$marker" \
              'first(.[] | select(.user.login == "github-actions[bot]" and (.body | startswith($marker))) | .id)' page.json)
            if [ -n "$id" ] || [ "$(jq length page.json)" -lt 100 ]; then break; fi
          done
          if [ -n "$id" ]; then method=PATCH url="$issues/comments/$id"; else method=POST url="$issues/$NUMBER/comments"; fi
          jq --raw-input --slurp '{body: .}' comment.md > body.json
          api --request "$method" --header 'Content-Type: application/json' --data @body.json "$url" > /dev/null
