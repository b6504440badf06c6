# Serves a fetch from a sandbox's clone. acq wrote this file, and the repository that $1 names.
cd "$1" || exit
git=tree/.git
# Through a link or an alternate, the guest could pass off another of the host's repositories as its work. A pipe would hang git.
odd=$(
	find $git -prune ! -type d
	find $git/objects $git/refs $git/packed-refs $git/shallow \( ! -type d ! -type f -o -ipath "$git/objects/info/alternates" \) -print 2>/dev/null
)
if [ -n "$odd" ]; then
	echo "acq: the sandbox's .git holds a link, a pipe or an alternate, so nothing is fetched from it" >&2
	exit 1
fi
exec git upload-pack .
