#!/bin/sh
# share.sh ACQ DIR: writes the man pages and the shells' completions below DIR, which is a prefix's share folder.
set -eu
umask 022
mkdir -p "$2/man/man1" "$2/bash-completion/completions" "$2/zsh/site-functions" "$2/fish/vendor_completions.d"
go run -tags manual ./cmd/acq "$2/man/man1"
"$1" completion bash >"$2/bash-completion/completions/acq"
"$1" completion zsh >"$2/zsh/site-functions/_acq"
"$1" completion fish >"$2/fish/vendor_completions.d/acq.fish"
