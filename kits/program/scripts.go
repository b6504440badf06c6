package program

import (
	"strings"

	"acq/kits"
)

// SystemPath finds the tools that these commands use, whatever PATH a kit has set.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// SparedFile is where a driver may list, with a space after each, the sessions that its guest's life depends on.
const SparedFile = "/run/acq/spared"

// Quiesce is a command for root that ends every other process in a guest, so that files stop changing.
func Quiesce() []string {
	return []string{"/bin/sh", "-c", `
spared=" 0 "
[ ! -f ` + SparedFile + ` ] || spared=" 0 1 $(cat ` + SparedFile + `)"
others() {
	found=
	for file in /proc/[0-9]*/stat; do
		read -r line <"$file" || continue
		set -- "${line%% *}" ${line##*) }
		# Spared: init, this shell and its parent, zombies, kernel threads, whose session is 0, and the driver's sessions.
		case $1 in 1 | $$ | $PPID) continue ;; esac
		case $spared in *" $5 "*) continue ;; esac
		[ "$2" = Z ] || found="$found $1"
	done 2>/dev/null
	[ -n "$found" ]
}
tries=0
while others; do
	# An interactive shell ignores TERM, but a daemon takes HUP as "reload", so TERM gets a head start.
	case $tries in
	0) kill -TERM $found ;;
	10) kill -HUP $found ;;
	10[0-9]) kill -KILL $found ;;
	110) echo "processes$found do not end" && exit 1 ;;
	esac 2>/dev/null
	tries=$((tries + 1))
	sleep 0.05 2>/dev/null || sleep 1
done >&2`}
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Unpack is a command for root that restores what [Archive] wrote. The agent gets what root would own in its home:
// the folders that tar makes on the way to a path, and all that came from a guest where the two are one account.
func Unpack() []string {
	return []string{"/bin/sh", "-c", `tar -xpf - -C / || exit; [ -O "$0" ] || find "$0" -xdev -user 0 -exec chown -h agent:agent {} + 2>/dev/null; exit 0`, kits.AgentHome}
}

// Logs is a command that prints the last lines of the named logs, or with follow keeps printing them.
func Logs(names []string, lines string, follow bool) []string {
	script := `
cd ` + LogDir + ` || exit
lines=$1
shift
for name; do
	[ -s "$name.log" ] || [ -s "$name.log.old" ] || continue
	[ $# = 1 ] || echo "==> $name <=="
	cat "$name.log.old" "$name.log" 2>/dev/null | tail -n "$lines"
done
`
	if follow {
		script += `for name; do shift; set -- "$@" "$name.log"; done; exec tail -n 0 -F "$@" 2>/dev/null`
	}
	return append([]string{"/bin/sh", "-c", script, "logs", lines}, names...)
}

// Pause is a command for root that stops every other process, prints "paused", and lets them go on when its input ends.
// That is done in a session of its own, so that they go on even if the command is killed.
func Pause() []string {
	return []string{"/bin/sh", "-c", `exec 3<&0; setsid /bin/sh -c "$0" "$$ $PPID" <&3 & wait $!`, `
trap '' HUP INT TERM PIPE
runs() {
	read -r line <"/proc/$1/stat" || return
	set -- ${line##*) }
	case $1 in T | t | Z) return 1 ;; esac
	[ "$4" != 0 ]
} 2>/dev/null
held= again=1 rounds=0
while [ -n "$again" ] && [ $((rounds += 1)) -le 50 ]; do
	again=
	# A parent stops before its child and goes on after it, so that no shell sees its job suspended.
	for pid in $(cd /proc && printf '%s\n' [0-9]* | sort -n); do
		case " 1 $$ $0 $held " in *" $pid "*) continue ;; esac
		runs "$pid" && kill -STOP "$pid" 2>/dev/null || continue
		held="$pid $held" again=1 tries=0
		while runs "$pid" && [ $((tries += 1)) -le 500 ]; do [ $tries -lt 50 ] || sleep 0.01; done
	done
done
[ -n "$again" ] || { echo paused; read -r _; }
[ -z "$held" ] || kill -CONT $held 2>/dev/null
exit 0`}
}
