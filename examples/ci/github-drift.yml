# Copy to .github/workflows/. It runs on the machine that keeps the sandboxes, as the user who applied them.
# Set the repository variable ACQ_PROJECT to the project's folder there: a sandbox belongs to that path,
# so a fresh checkout would have none.
name: Sandbox drift

on:
  schedule:
    - cron: "17 6 * * *"
  workflow_dispatch:

permissions: {}

jobs:
  drift:
    runs-on: self-hosted
    timeout-minutes: 10
    env:
      ACQ_PROJECT: ${{ vars.ACQ_PROJECT }}
    steps:
      - name: List the pins that could move
        run: acq -C "${ACQ_PROJECT:?}" check --outdated --format markdown >>"$GITHUB_STEP_SUMMARY"

      # The exit status is 2 if a sandbox differs from the file.
      - name: Look for drift
        if: ${{ !cancelled() }}
        run: acq -C "${ACQ_PROJECT:?}" plan --detailed-exitcode --format markdown >>"$GITHUB_STEP_SUMMARY"
