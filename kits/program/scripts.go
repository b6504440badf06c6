package program

import "strings"

// SystemPath finds the tools that these commands use, whatever PATH a kit has set.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Quiesce is a command for root that ends every other process in a guest, so that files stop changing.
func Quiesce() []string {
	return []string{"/bin/sh", "-c", `
others() {
	found=
	for file in /proc/[0-9]*/stat; do
		read -r line <"$file" || continue
		set -- "${line%% *}" ${line##*) }
		# Spared: init, this shell and its parent, zombies, and kernel threads, which have no session.
		case $1 in 1 | $$ | $PPID) continue ;; esac
		[ "$2" = Z ] || [ "$5" = 0 ] || found="$found $1"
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

// Pack is a command for root that writes a tar of those of paths that exist, leaving out the folders in skip.
// It writes nothing when none exists. Each link on the way to a path is packed along with what it leads to.
func Pack(paths, skip []string) []string {
	var excludes []string
	for _, dir := range skip {
		excludes = append(excludes, "--exclude=."+globEscaper.Replace(dir))
	}
	return append([]string{"/bin/sh", "-c", `
cd / || exit
for rest; do
	shift
	at= links=0
	while [ -n "$rest" ] && [ $links -lt 40 ]; do
		rest=${rest#/}
		name=${rest%%/*}
		rest=${rest#"$name"}
		case $name in '' | .) continue ;; ..) at=${at%/*} && continue ;; esac
		[ -L "$at/$name" ] || { at=$at/$name && continue; }
		set -- "$@" ".$at/$name"
		to=$(readlink "$at/$name") links=$((links + 1))
		case $to in /*) at= ;; esac
		rest=/$to$rest
	done
	[ -n "$rest" ] || [ ! -e "$at" ] || set -- "$@" ".$at"
done
[ $# -gt 0 ] || exit 0
options=
case $(tar --version 2>/dev/null) in *GNU*) options='--sparse --format=posix --warning=no-file-ignored' ;; esac
exec tar -cf - $options ` + QuoteAll(excludes) + ` "$@"`, "pack"}, paths...)
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Unpack is a command for root that restores what [Pack] wrote.
func Unpack() []string { return []string{"tar", "-xpf", "-", "-C", "/"} }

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
