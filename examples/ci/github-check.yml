# Copy to .github/workflows/. Set the repository variable ACQ_URL to an acq_VERSION_linux_amd64.tar.gz, and ACQ_SHA256 to its checksum.
# A pull request that widens reach fails until the label "reach-approved" is added. A later push needs the label anew.
name: Sandbox check
# The name of a run records which commit the label was given to.
run-name: ${{ github.event.label.name == 'reach-approved' && 'Reach approved' || 'Sandbox check' }}

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
  actions: read
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      # This checks out the merge of the pull request, whose first parent is the branch that it goes into.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false

      - name: Install acq
        env:
          ACQ_URL: ${{ vars.ACQ_URL }}
          ACQ_SHA256: ${{ vars.ACQ_SHA256 }}
        run: |
          mkdir -p "$RUNNER_TEMP/acq"
          curl -fsSL -o "$RUNNER_TEMP/acq.tar.gz" "$ACQ_URL"
          echo "$ACQ_SHA256  $RUNNER_TEMP/acq.tar.gz" | sha256sum --check
          tar -xzf "$RUNNER_TEMP/acq.tar.gz" -C "$RUNNER_TEMP/acq" --strip-components=1
          echo "$RUNNER_TEMP/acq" >>"$GITHUB_PATH"

      - name: Check every project
        env:
          ADDED: ${{ github.event.label.name == 'reach-approved' }}
          LABELLED: ${{ contains(github.event.pull_request.labels.*.name, 'reach-approved') }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          gate=true status=0
          if [ "$ADDED" = true ]; then
            gate=false
          elif [ "$LABELLED" = true ]; then
            runs=$(gh run list --workflow "$GITHUB_WORKFLOW" --commit "$COMMIT" --limit 100 --json displayTitle --jq '.[].displayTitle')
            if grep -qx 'Reach approved' <<<"$runs"; then
              gate=false
            fi
          fi
          unset GH_TOKEN
          git ls-files -z ':(glob,icase)**/sandbox.hcl' >"$RUNNER_TEMP/projects"
          while IFS= read -r -d '' file; do
            check=(acq -C "$(dirname "./$file")" check --base HEAD^1 --fail-on-widen="$gate")
            "${check[@]}" --format markdown >>"$GITHUB_STEP_SUMMARY" || true
            "${check[@]}" --format github || status=1
          done <"$RUNNER_TEMP/projects"
          exit "$status"
