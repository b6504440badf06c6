#!/bin/sh
# demo.sh ACQ: takes a copy of this example through its whole life, with a state folder of its own.
set -eu
program=$1
scratch=$(mktemp -d)
export ACQ_STATE_DIR="$scratch/state" ACQ_DATA_DIR="$scratch/data" ACQ_CACHE_DIR="$scratch/cache"
cp -R "$(dirname "$0")" "$scratch/hello"
cd "$scratch/hello"
trap '"$program" destroy --auto-approve --force >/dev/null 2>&1; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

say() { printf '\n# %s\n' "$*"; }
acq() {
	echo "\$ acq $*"
	"$program" "$@"
}
page_says() {
	address=$("$program" ports hello | awk '$1 == "web" { print $3 }')
	page=$(perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(shift) or die; print $s "GET / HTTP/1.0\r\n\r\n"; print((<$s>)[-1])' "$address")
	echo "http://$address/ says: $page"
	[ "$page" = "$1" ]
}

say "Create the sandbox, and reach its service from the host."
acq apply --auto-approve
page_says "Hello from a sandbox"

say "Tamper with it. The plan shows the drift, and exits with 2."
acq exec hello -- sh -c 'echo Tampered >/home/agent/site/index.html'
page_says "Tampered"
status=0
acq plan --detailed-exitcode || status=$?
[ $status = 2 ]

say "Heal it."
acq apply --auto-approve
page_says "Hello from a sandbox"

say "Change the file, and apply that in place."
perl -pi -e 's/Hello from a sandbox/Hello again/' sandbox.hcl
acq apply --auto-approve
page_says "Hello again"
acq plan --detailed-exitcode

say "Destroy it."
acq destroy --auto-approve
