# Add to .gitlab-ci.yml in the repository that the clusters sync, and turn on "Pipelines must succeed".
# It reads only Git. The job's own token cannot write comments, so put a project access token with the role Reporter and
# the scope `api` in the masked variable COMMENT_TOKEN. Whoever may push a branch can read that token.
flux-diff:
  image: node:22-alpine
  rules:
    # For a fork's request, run the pipeline in this project: the fork's own copy of the base may be old.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  interruptible: true
  resource_group: flux-diff-$CI_MERGE_REQUEST_IID
  before_script:
    - apk add --no-cache curl git helm jq kustomize
    # The file that `npm ci && npm pack` makes in a checkout of fluxstrap.
    - npm install --global ./tools/fluxstrap-*.tgz
  script:
    # Fetch back to the merge base. Git takes the last depth to mean the whole history. A --filter would make the clone
    # partial, and the merge would fail.
    - |
      base=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
      for depth in 50 500 5000 2147483647; do
        git fetch --quiet --no-tags --depth="$depth" origin "+refs/heads/$base:refs/remotes/origin/$base" "$CI_COMMIT_SHA"
        if git merge-base "origin/$base" "$CI_COMMIT_SHA" > /dev/null; then break; fi
      done
    - |
      out=$(mktemp -d) status=0
      fluxstrap diff --base "origin/$base" --head "$CI_COMMIT_SHA" --markdown > "$out/comment.md" || status=$?
    - |
      cd "$out"
      marker='<!-- fluxstrap diff -->'
      # An error, such as a conflict, must not leave an earlier verdict standing.
      [ -s comment.md ] || printf '%s\n### ❌ Flux: not checked. See the log of the job.\n' "$marker" > comment.md
      cat comment.md
      [ -n "$COMMENT_TOKEN" ] || exit "$status"

      api() { curl --fail --silent --show-error --header "PRIVATE-TOKEN: $COMMENT_TOKEN" "$@"; }
      notes="$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      api "$CI_API_V4_URL/user" > user.json
      page=1
      while :; do
        api "$notes?sort=asc&per_page=100&page=$page" > page.json
        id=$(jq --arg marker "$marker" --argjson me "$(jq .id user.json)" \
          'first(.[] | select(.author.id == $me and (.body | startswith($marker))) | .id)' page.json)
        if [ -n "$id" ] || [ "$(jq length page.json)" -lt 100 ]; then break; fi
        page=$((page + 1))
      done
      if [ -n "$id" ]; then method=PUT url="$notes/$id"; else method=POST url=$notes; fi
      jq --raw-input --slurp '{body: .}' comment.md > body.json
      api --request "$method" --header 'Content-Type: application/json' --data @body.json "$url" > /dev/null
    - exit "$status"
