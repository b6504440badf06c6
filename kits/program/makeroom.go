package program

// Replaced is the folder, inside a kept one, that holds the older copy which [MakeRoom] has put aside.
const Replaced = ".acq-replaced"

// MakeRoom is a command for root that empties folders before [Unpack] fills them, so that an older copy cannot mix with the newer:
// a database's old log would undo all that came after it. It leaves alone the paths in spare, and what lies above them.
func MakeRoom(dirs, spare []string) []string {
	return append([]string{"/bin/sh", "-c", `
spared() {
	for path in ` + QuoteAll(spare) + `; do case $path/ in "$1"/*) return ;; esac; done
	return 1
}
for dir; do
	[ "$(cd -P "$dir" 2>/dev/null && pwd)" = "$dir" ] || continue
	aside=$dir/` + Replaced + ` made=
	for entry in "$dir"/* "$dir"/.[!.]* "$dir"/..?*; do
		{ [ -e "$entry" ] || [ -L "$entry" ]; } && [ "$entry" != "$aside" ] && [ "$entry" != "$dir/lost+found" ] && ! spared "$entry" || continue
		[ -n "$made" ] || { chmod -R u+rwX "$aside" 2>/dev/null; rm -rf "$aside" && mkdir "$aside"; } || exit
		made=1
		mv "$entry" "$aside/" || exit
	done
done`, "make-room"}, dirs...)
}
