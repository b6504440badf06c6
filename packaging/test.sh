#!/usr/bin/env bash
# Installs the Debian package, and a clone of the last commit, each in a scratch folder, and runs the demo's project from there.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
repository=$PWD

packaging/dist.sh "$scratch/dist" "linux/$(go env GOARCH)"
git clone -q "file://$repository" "$scratch/clone"
make -s -C "$scratch/clone" install PREFIX="$scratch/prefix"
cp -R examples/hello "$scratch/"
cd "$scratch"
rm -rf clone
(cd dist && sha256sum --check --quiet SHA256SUMS)
mkdir -p root/var/lib/dpkg
PATH=$PATH:/usr/sbin:/sbin dpkg --root="$PWD/root" --force-not-root,script-chrootless --log=/dev/null --install dist/*.deb >/dev/null

grep -q 'userns,' root/usr/share/acq/apparmor
zgrep -q auto-approve root/usr/share/man/man1/acq-apply.1.gz
grep -q auto-approve prefix/share/man/man1/acq-apply.1
for prefix in root/usr prefix; do
	bash -n "$prefix/share/bash-completion/completions/acq"
	hello/demo.sh "$scratch/$prefix/bin/acq" >demo.log 2>&1 || { cat demo.log && exit 1; }
done
echo 'ok  the package and the installed clone'
