name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The tests need Debian, namespaces and mounts.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --volume /mnt/scratch:/scratch
    env:
      # A sandbox's overlay cannot lie on the container's own.
      TMPDIR: /scratch
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: |
          chmod 1777 /scratch
          git config --global safe.directory '*'
          .ci/run
