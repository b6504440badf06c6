# shellcheck shell=sh disable=SC2154
# Makes any image fit for acq, at each boot. $as_agent is set, and the arguments are the mounts that start empty.

missing=
for tool in cat chmod chown dd grep ln mkdir mount mv readlink rm setsid sha256sum sleep stat tail tar umount wc xargs; do
	command -v "$tool" >/dev/null || missing="$missing $tool"
done
command -v setpriv >/dev/null || command -v su >/dev/null || missing="$missing setpriv (or su)"
[ -z "$missing" ] || { echo "the image lacks what acq needs:$missing" >&2 && exit 1; }

# name_first FILE LINE: the first line with an ID gives it its name, and the image may have another.
name_first() {
	others=$(grep -sv '^agent:' "$1")
	printf '%s\n%s\n' "$2" "$others" >"$1" || exit
}

if [ ! -x "$as_agent" ]; then
	shell=/bin/sh
	[ ! -x /bin/bash ] || shell=/bin/bash
	mkdir -p /home/agent /etc/sudoers.d "${as_agent%/*}" || exit
	if ! grep -qs '^agent:[^:]*:1000:1000:[^:]*:/home/agent:' /etc/passwd; then
		name_first /etc/passwd "agent:x:1000:1000:agent:/home/agent:$shell"
		name_first /etc/group agent:x:1000:
		[ ! -f /etc/shadow ] || grep -q '^agent:' /etc/shadow || echo 'agent:*::::::::' >>/etc/shadow
		find /home/agent -xdev -exec chown -h 1000:1000 {} + 2>/dev/null || chown 1000:1000 /home/agent
	fi
	printf '%s\n' 'agent ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/acq-agent \
		'Defaults:agent env_keep += "*_PROXY *_proxy SSL_CERT_* *_CA_BUNDLE NODE_EXTRA_CA_CERTS"'
	# An image's /etc/profile replaces the PATH that a command was given.
	# shellcheck disable=SC2016
	mkdir -p /etc/profile.d && echo '[ -z "${ACQ_PATH-}" ] || PATH=$ACQ_PATH' >/etc/profile.d/00-acq-path.sh
	if setpriv --reuid 1000 --regid 1000 --init-groups true 2>/dev/null; then
		switch="$(command -v setpriv) --reuid 1000 --regid 1000 --init-groups --"
	else
		switch="$(command -v su) -p -s /bin/sh -c 'exec \"\$@\"' -- agent sh"
	fi
	printf '#!/bin/sh\nexec %s "$@"\n' "$switch" >"$as_agent" && chmod 755 "$as_agent" || exit
fi

[ -e /dev/fd ] || ln -s /proc/self/fd /dev/fd
[ -L /dev/stdout ] || { ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr; }

# What root owns here, msb has just made: a new volume, and the folders in the home that lead to one.
for dir; do
	[ ! -O "$dir" ] || chown 1000:1000 "$dir"
	while dir=${dir%/*} && case $dir in /home/agent | /home/agent/*) ;; *) false ;; esac do
		[ ! -O "$dir" ] || chown 1000:1000 "$dir"
	done
done

read -r boot </proc/sys/kernel/random/boot_id && printf %s "$boot"
