# Add to .gitlab-ci.yml. Set the CI/CD variables ACQ_URL and ACQ_SHA256 to a build of acq for Linux.
sandbox-check:
  image: buildpack-deps:stable-scm # Any image with git and curl.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - bin=$(mktemp -d)
    - curl -fsSL -o "$bin/acq" "$ACQ_URL"
    - echo "$ACQ_SHA256  $bin/acq" | sha256sum --check
    - chmod +x "$bin/acq"
    # A merged results pipeline holds the target's last commit; any other holds the point where the branch left it.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - git fetch --quiet --depth=1 origin "$base"
    - |
      "$bin/acq" check --base "$base" --fail-on-widen --format markdown >sandbox-check.md || true
      "$bin/acq" check --base "$base" --fail-on-widen
  artifacts:
    when: always
    expose_as: Sandbox check
    paths: [sandbox-check.md]
