#!/usr/bin/env bash
# test.sh [quick | COMMAND]: runs the tests that need the real msb, on the host of host.sh.
set -euo pipefail
cd "$(dirname "$0")/../.."
export CGO_ENABLED=0 GOOS=linux GOARCH=amd64
payload=$(mktemp -d)
trap 'rm -rf "$payload"' EXIT
cp -R testdata examples "$payload"
go build -o "$payload/acq" ./cmd/acq
for package in drivers/msb cmd/acq; do
	go test -tags msb -c -o "$payload/$package/test" "./$package"
done

# run VERSION PACKAGE PATTERN
prelude='failed=0; run() { (cd "$2" && MSB_HOME=/msb/$1/home PATH=/job/testdata/msb/bin:$PATH ./test -test.run "$3" -test.parallel 1 -test.timeout 0 && echo "ok  $*") || failed=1; }'
case ${1:-} in
quick) command='run 0.6.18 drivers/msb Conformance/exec_passes; run 0.6.18 cmd/acq "OnMSB/(demo|api-client|rules)"' ;;
'') command='run 0.6.18 drivers/msb .; run 0.6.18 cmd/acq OnMSB; run 0.7.2 drivers/msb .; run 0.7.2 cmd/acq "OnMSB/(demo|api-client|rules|recovery|locked-image|snapshots|kept-)"' ;;
*) command=$1 ;;
esac
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" testdata/msb/host.sh "$payload" "$prelude; $command || exit; exit \$failed"
