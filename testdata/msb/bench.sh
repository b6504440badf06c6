#!/usr/bin/env bash
# Runs on the host of host.sh. It times acq beside the msb commands that it is built on, in turns, and prints medians.
set -euo pipefail
export MSB_HOME=/msb/0.6.18/home PATH=/job:/msb/0.6.18/bin:$PATH
mkdir /tmp/bench
cd /tmp/bench
cat >sandbox.hcl <<'HCL'
sandbox "box" {
  image  = "localhost/full:1"
  cpus   = 1
  memory = "512M"
  workspace {
    path = "."
  }
}
HCL

timed() {
	local name=$1 start=${EPOCHREALTIME/./}
	shift
	"$@" >/dev/null 2>&1 </dev/null
	echo $(((${EPOCHREALTIME/./} - start) / 1000)) >>"/tmp/$name.ms"
}
median() { sort -n "/tmp/$1.ms" | sed -n 3p; }

for _ in 1 2 3 4 5; do
	timed create msb create --name bare --cpus 1 --memory 512M localhost/full:1
	timed bare-exec msb exec bare -- true
	msb rm --force bare 2>/dev/null
	timed apply acq apply --auto-approve
	timed exec acq exec box -- true
	timed plan acq plan --detailed-exitcode
	acq destroy --auto-approve >/dev/null 2>&1
done
ratio=$((100 * $(median apply) / $(median create)))
echo "apply $(median apply) ms, msb create $(median create) ms: $ratio%, at most 175%"
echo "exec $(median exec) ms, msb exec $(median bare-exec) ms; empty plan $(median plan) ms"

# The other commands take too long here for more than one round.
once() {
	timed once "$@"
	echo "$(tail -n 1 /tmp/once.ms) ms: $*"
}
head -c 32M /dev/urandom >/tmp/data
msb create --name bare --cpus 1 --memory 512M localhost/full:1 2>/dev/null
once msb stop bare
once msb start bare
once sh -c 'msb exec bare -- sh -c "cat >/var/tmp/data" </tmp/data'
once msb exec bare -- cat /var/tmp/data
once msb rm --force bare
acq apply --auto-approve >/dev/null 2>&1
once acq ls
once acq stop box
once acq start box
once sh -c 'acq exec box -- sh -c "cat >/var/tmp/data" </tmp/data'
once acq exec box -- cat /var/tmp/data
once acq cp /tmp/data box:/var/tmp/copy
once acq cp box:/var/tmp/copy /tmp/copy
once acq snapshot box
once acq restore box --auto-approve
once acq recreate box --auto-approve
once acq destroy --auto-approve
sed -i 's/^sandbox "box" {/&\n  for_each = toset(["a", "b", "c", "d"])/' sandbox.hcl
echo "With four sandboxes:"
once acq apply --auto-approve
once acq plan --detailed-exitcode
once acq destroy --auto-approve
((ratio <= 175))
