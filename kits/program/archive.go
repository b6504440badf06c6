package program

// Archive is a command for root that writes a tar of those of paths that exist, leaving out the folders in skip.
// It writes nothing when none exists. Each link on the way to a path is packed along with what it leads to.
func Archive(paths, skip []string) []string {
	var excludes []string
	for _, dir := range skip {
		excludes = append(excludes, "--exclude=."+globEscaper.Replace(dir))
	}
	return append([]string{"/bin/sh", "-c", `
cd / || exit
covered() {
	inner=$1
	shift
	for outer; do case $inner/ in "$outer"/*) return ;; esac; done
	return 1
}
for rest; do
	shift
	at= links=0
	while [ -n "$rest" ] && [ $links -lt 40 ]; do
		rest=${rest#/}
		name=${rest%%/*}
		rest=${rest#"$name"}
		case $name in '' | .) continue ;; ..) at=${at%/*} && continue ;; esac
		[ -L "$at/$name" ] || { at=$at/$name && continue; }
		covered ".$at/$name" "$@" || set -- "$@" ".$at/$name"
		to=$(readlink "$at/$name") links=$((links + 1))
		case $to in /*) at= ;; esac
		rest=/$to$rest
	done
	[ -n "$rest" ] || [ ! -e "$at" ] || covered ".$at" "$@" || set -- "$@" ".$at"
done
[ $# -gt 0 ] || exit 0
case $(tar --version 2>/dev/null) in
*GNU*) exec tar -cf - --sparse --format=posix --warning=no-file-ignored ` + QuoteAll(excludes) + ` "$@" ;;
esac
# Another tar may have no way to leave a folder out, so a folder that holds one is given as its entries.
left=$#
while [ $((left -= 1)) -ge 0 ]; do
	path=$1 holds=
	shift
	for dir in ` + QuoteAll(skip) + `; do
		case .$dir in "$path") continue 2 ;; "$path"/*) [ ! -e ".$dir" ] || [ -L "$path" ] || holds=1 ;; esac
	done
	[ -n "$holds" ] || { set -- "$@" "$path" && continue; }
	for entry in "$path"/* "$path"/.[!.]* "$path"/..?*; do
		[ -e "$entry" ] || [ -L "$entry" ] || continue
		set -- "$entry" "$@"
		left=$((left + 1))
	done
done
[ $# = 0 ] || exec tar -cf - "$@"`, "pack"}, paths...)
}
