# Copy to .github/workflows/. Set the repository variables ACQ_URL and ACQ_SHA256 to a build of acq for Linux.
# A pull request that widens reach fails until the label "reach-approved" is added. A later push needs the label anew.
name: Sandbox check

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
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
          mkdir -p "$RUNNER_TEMP/bin"
          curl -fsSL -o "$RUNNER_TEMP/bin/acq" "$ACQ_URL"
          echo "$ACQ_SHA256  $RUNNER_TEMP/bin/acq" | sha256sum --check
          chmod +x "$RUNNER_TEMP/bin/acq"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"

      - name: Check
        env:
          GATE: ${{ github.event.label.name != 'reach-approved' }}
        run: |
          acq check --base HEAD^1 --fail-on-widen="$GATE" --format markdown >>"$GITHUB_STEP_SUMMARY" || true
          acq check --base HEAD^1 --fail-on-widen="$GATE" --format github
