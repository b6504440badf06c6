#!/usr/bin/env bash
# debian.sh PROGRAM…: writes a tar of a Debian system with apt and those programs, from this machine's installed packages.
# It needs no root and no network. ca-certificates is there but has never been run, as in an image with no roots.
set -euo pipefail
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

packages=(apt base-files base-passwd ca-certificates) loose=()
for program; do
	path=$(realpath "$(command -v "$program")")
	[[ $path != */node_modules/* ]] || loose+=("${path%/bin/*}") # npm may have upgraded itself.
	if owner=$(dpkg-query -S "$path" 2>/dev/null); then
		packages+=("${owner%%:*}")
	else
		loose+=("$path")
		mkdir -p "$stage/usr/local/bin" && { [[ $path == /usr/local/bin/$program ]] || ln -s "$path" "$stage/usr/local/bin/$program"; }
	fi
done

# Those, the essential ones, and what they depend on.
mapfile -t packages < <(dpkg-query -W -f '${db:Status-Status}\t${Package}\t${Essential}\t${Pre-Depends},${Depends}\t${Provides}\n' |
	sed 's/ ([^)]*)//g; s/:any//g; s/ //g' | awk -F '\t' -v wanted="${packages[*]}" '
	function add(name,    groups, choices, i, j) {
		if (name in added) return
		added[name]; print name
		for (i = split(needs[name], groups, ","); i > 0; i--) {
			split(groups[i], choices, "|")
			for (j = 1; j in choices; j++) if (choices[j] in giver) { add(giver[choices[j]]); break }
		}
	}
	$1 == "installed" {
		needs[$2] = $4; giver[$2] = $2
		for (i = split($5, names, ","); i > 0; i--) if (!(names[i] in giver)) giver[names[i]] = $2
		if ($3 == "yes") wanted = wanted " " $2
	}
	END { for (i = split(wanted, names, " "); i > 0; i--) add(names[i]) }')

mkdir -p "$stage"/{etc,var/lib/dpkg}
dpkg-query -s "${packages[@]}" >"$stage/var/lib/dpkg/status"
cp /usr/share/base-passwd/passwd.master "$stage/etc/passwd"
cp /usr/share/base-passwd/group.master "$stage/etc/group"
: >"$stage/etc/ca-certificates.conf"
{
	dpkg-query -L "${packages[@]}" | grep '^/.' | grep -vE '^/(usr/share/(doc|man|locale|info)|usr/include|proc|sys|dev|\.)(/|$)'
	for package in "${packages[@]}"; do printf '%s\n' /var/lib/dpkg/info/"$package"[.:]*; done
	echo /var/lib/dpkg/info/format
	((${#loose[@]} == 0)) || find "${loose[@]}"
	cd "$stage" && find . ! -type d
} | sed -E 's,^/(s?bin|lib[^/]*)/,/usr&,' | LC_ALL=C sort -u | tar -cf - --ignore-failed-read -C "$stage" --no-recursion -T - 2>/dev/null
