# shellcheck shell=sh disable=SC2154
# Reports on the guest. Each line of standard input asks about a file, a service or a socket. $services is set.

read -r boot </proc/sys/kernel/random/boot_id
echo "boot $boot"
while read -r _ _ _ _ path _; do printf 'mount %s\n' "$path"; done </proc/self/mountinfo
grep -ls 'acq-sessio[n]' /proc/[0-9]*/cmdline

well() {
	if read -r status <"$services/$1.status"; then
		[ "$status" = 0 ] && { [ -e "$services/$1.forked" ] || grep -qsF "ACQ_STEP=$1." /proc/[0-9]*/environ; }
	else
		read -r leader <"$services/$1.pid" && kill -0 "$leader"
	fi
} 2>/dev/null

{
	while IFS= read -r line; do
		name=${line#* }
		case $line in
		service*) well "$name" || echo "dead $name" >&3 ;;
		socket*) [ -S "$name" ] || printf 'gone %s\n' "$name" >&3 ;;
		*)
			if [ -f "$name" ] && [ ! -L "$name" ]; then
				printf '%s\0' "$name"
			elif [ -e "$name" ] || [ -L "$name" ]; then
				printf 'other %s\n' "$name" >&3
			fi
			;;
		esac
	done | {
		# Held back until all is read, so that two writers never share a line.
		# shellcheck disable=SC2016
		printf '%s\n' "$(xargs -0 -r /bin/sh -c 'stat -c "mode %a %n" "$@"; sha256sum "$@"' sh 2>/dev/null)"
	}
} 3>&1
