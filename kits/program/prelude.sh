# shellcheck shell=sh disable=SC2154
# The functions of every guest program. It sets $here, $services and $logs before these lines.

umask 022
interrupted=
# URG is ignored by default, so the step that is running does not feel it.
trap 'interrupted=1' URG

# step COMMAND...: runs one step, with its output in $log, and reports how it ended.
step() {
	[ -z "$interrupted" ] || exit 130
	printf -- '--- %s\n' "$title" >>"$log"
	"$@" </dev/null >>"$log" 2>&1
	status=$?
	echo "step $status"
	[ "$status" = 0 ] && return
	tail -c 8192 "$log" >&2
	exit 1
}

# sh -c "$write_files" ARCHIVE: unpacks it. What is in a file's way is renamed, since it may be someone's work.
# shellcheck disable=SC2016,SC2034
write_files='
	tar -xmpof "$0" -C / 2>/dev/null && exit
	aside() { mv -- "$1" "$1.moved.$$" && echo "moved $1 to $1.moved.$$"; }
	make_way() {
		[ -z "${1%/*}" ] || make_way "${1%/*}"
		if [ -d "$1" ]; then [ -w "$1" ] && [ -x "$1" ] || chmod u+rwx "$1"; elif [ -e "$1" ] || [ -L "$1" ]; then aside "$1"; fi
	}
	LC_ALL=C.UTF-8 tar -tf "$0" | while IFS= read -r name; do
		case $name in */*) make_way "/${name%/*}" ;; esac
		[ ! -d "/$name" ] || aside "/$name"
	done
	exec tar -xmpof "$0" -C /'

# members PREFIX: sets $found to the processes of the services whose names start so, and $busy if one is working.
members() {
	found='' busy='' sessions=' '
	for file in "$services/$1"*pid; do
		read -r leader <"$file" && sessions="$sessions$leader "
	done 2>/dev/null
	for file in /proc/[0-9]*/stat; do
		read -r line <"$file" || continue
		# shellcheck disable=SC2086
		set -- ${line##*) }
		case $sessions in *" $4 "*) ;; *) continue ;; esac
		[ "$1" = Z ] || found="$found ${line%% *}"
		case $1 in R | D) busy=1 ;; esac
	done 2>/dev/null
}

# pause: sleeps for a moment, or for a second where sleep takes no fraction.
pause() { sleep 0.01 2>/dev/null || sleep 1; }

# end_processes PREFIX: ends all that the named steps started. A daemon leaves its session but keeps ACQ_STEP.
end_processes() {
	tries=0
	while
		members "$1"
		# shellcheck disable=SC2013
		for file in $(grep -lsF "ACQ_STEP=$1" /proc/[0-9]*/environ); do
			file=${file#/proc/}
			found="$found ${file%/*}"
		done
		[ -n "$found" ]
	do
		# shellcheck disable=SC2086
		case $tries in
		0) kill -TERM $found ;;
		300 | 350) kill -KILL $found ;;
		400) echo "processes$found do not end" && return 1 ;;
		esac 2>/dev/null
		tries=$((tries + 1))
		pause
	done
	rm -f "$services/$1"*
}

# start_service NAME COMMAND...: its log is two files of about 16 MiB, and its exit status is kept.
start_service() {
	name=$1
	shift
	# A shell's background job ignores INT and QUIT, which only a newer env can undo.
	! env --default-signal=INT true 2>/dev/null || set -- env --default-signal=INT,QUIT "$@"
	# shellcheck disable=SC2016
	setsid /bin/sh -c '
		state=$1 log=$2 before=0
		shift 2
		{ "$@" 2>&1; echo $? >"$state.status"; } | {
			[ -s "$log" ] && mv -f "$log" "$log.old"
			while dd bs=4096 count=1024 >>"$log" && size=$(wc -c <"$log") && [ "$size" != "$before" ]; do
				before=$size
				[ "$size" -lt 16777216 ] || { mv -f "$log" "$log.old" && before=0; }
			done
			cat
		}' service "$services/$name" "$logs/$name.log" "$@" >/dev/null 2>&1 &
	echo $! >"$services/$name.pid"
	settle "$name"
}

# settle NAME: waits, for about a second at most, until the service is idle, and fails if it has failed by then.
settle() {
	tries=0 idle=0
	while [ $idle -lt 2 ] && [ $tries -lt 80 ]; do
		pause
		members "$1."
		if [ -n "$busy" ]; then idle=0; else idle=$((idle + 1)); fi
		tries=$((tries + 1))
	done
	if read -r result 2>/dev/null <"$services/$1.status"; then
		[ "$result" != 0 ] || : >"$services/$1.forked"
		[ "$result" = 0 ] || cat "$logs/$1.log.old" "$logs/$1.log" 2>/dev/null | tail -c 4096
		return "$result"
	fi
	[ -n "$found" ]
}

# give_to_agent DIR...: hands over what root has made near the top of these. To search all of a workspace would take seconds.
give_to_agent() { find "$@" -maxdepth 2 -name .git -prune -o -user 0 -prune -exec chown -hR agent:agent {} + 2>/dev/null; }

# configure_git TEXT: gives git its settings below every other, so that the image's and the user's win.
configure_git() {
	printf %s "$1" >"$config/gitconfig" || return
	grep -qsF "$config/gitconfig" /etc/gitconfig && return
	existing=
	[ ! -f /etc/gitconfig ] || existing=$(cat /etc/gitconfig)
	printf '[include]\n\tpath = %s\n%s\n' "$config/gitconfig" "$existing" >/etc/gitconfig
}

# hook_login_shells: has bash source ~/.rc.d/*.sh, in the same order in every locale. A guest that has broken /etc still boots.
hook_login_shells() {
	[ -d /etc/profile.d ] || mkdir -p /etc/profile.d
	# shellcheck disable=SC2016
	printf '%s\n' '[ -n "${BASH_VERSION-}" ] || return 0' \
		'acq_list() { local LC_ALL=C; eval "acq_files=(~/.rc.d/*.sh)"; }' \
		'acq_list' \
		'for acq_file in "${acq_files[@]}"; do [ ! -f "$acq_file" ] || . "$acq_file"; done' \
		'unset -f acq_list' 'unset acq_file acq_files' >/etc/profile.d/zz-acq-rc.sh
} 2>/dev/null
