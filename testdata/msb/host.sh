#!/usr/bin/env bash
# host.sh DIR COMMAND: runs a shell command, in a copy of DIR, on a throwaway Debian host that has the real msb.
#
# With hardware virtualisation the host is a chroot in namespaces of its own. Without, it is a QEMU machine whose
# emulated processor has AMD-V, where microVMs run some 30 times slower. Either way it has no network but its loopback.
# It needs root on an amd64 Debian machine, and builds the host once, in $ACQ_MSB_HOST_CACHE.
set -euo pipefail
payload=$1 command=$2
here=$(cd "$(dirname "$0")" && pwd)
versions=(0.6.18 0.7.2)
recipe=$(sha256sum <"$here/build.sh" | cut -c1-12)
cache=${ACQ_MSB_HOST_CACHE:-$HOME/.cache/acq-msb-host}/$recipe

mkdir -p "$cache"
flock "$cache/lock" sh -c '[ -e "$1/done" ] || "$0" "$@"' "$here/build.sh" "$cache" "${versions[@]}" >&2

job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
mkdir "$job/files"
cp -R "$payload/." "$job/files/"
cp "$here/inside.sh" "$job/files/.inside.sh"
printf '%s\n' "$command" >"$job/files/.command"

if [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
	cp -a --reflink=auto "$cache/host" "$job/root"
	mv "$job/files" "$job/root/job"
	unshare --mount --net --pid --fork --kill-child \
		sh -ec 'mount --rbind /dev "$0/dev"; mount --rbind /sys "$0/sys"; mount -t proc proc "$0/proc"; exec chroot "$0" sh /job/.inside.sh' "$job/root"
	exit
fi

tar -cf "$job/files.tar" -C "$job/files" .
timeout "${ACQ_MSB_HOST_TIMEOUT:-10800}" qemu-system-x86_64 -nodefaults -display none -no-reboot \
	-accel tcg -cpu EPYC,+svm,+npt -m 6G -smp 1 \
	-kernel "$cache/vmlinuz" -initrd "$cache/initrd" \
	-append 'root=/dev/vda rootfstype=ext4 rw init=/boot.sh console=ttyS0 loglevel=1 panic=-1 mitigations=off' \
	-drive "file=$cache/disk,format=raw,if=virtio,snapshot=on" -drive "file=$job/files.tar,format=raw,if=virtio,readonly=on" \
	-serial file:/dev/stdout -serial "file:$job/status" </dev/null 2> >(grep -v "TCG doesn't support" >&2) | sed -u 's/\r$//; /sysrq: Resetting/d'
status=$(tr -dc 0-9 <"$job/status")
exit "${status:-125}"
