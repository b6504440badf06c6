# Add to .gitlab-ci.yml. Set the CI/CD variable ACQ_URL to an acq_VERSION_linux_amd64.tar.gz, and ACQ_SHA256 to its checksum.
sandbox-check:
  image: buildpack-deps:stable-scm # Any image with bash, git and curl.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - bin=$(mktemp -d)
    - curl -fsSL -o "$bin/acq.tar.gz" "$ACQ_URL"
    - echo "$ACQ_SHA256  $bin/acq.tar.gz" | sha256sum --check
    - tar -xzf "$bin/acq.tar.gz" -C "$bin" --strip-components=1
    # A merged results pipeline holds the target's last commit; any other holds the point where the branch left it.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
    - git fetch --quiet --depth=1 origin "$base"
    - git ls-files -z ':(glob,icase)**/sandbox.hcl' >"$bin/projects"
    - |
      status=0
      while IFS= read -r -d '' file; do
        check=("$bin/acq" -C "$(dirname "./$file")" check --base "$base" --fail-on-widen)
        "${check[@]}" --format markdown || true
        "${check[@]}" >&2 || status=1
      done <"$bin/projects" >sandbox-check.md
      [ "$status" = 0 ]
  artifacts:
    when: always
    expose_as: Sandbox check
    paths: [sandbox-check.md]
