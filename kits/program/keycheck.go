package program

import (
	"fmt"
	"strings"

	"acq/kits"
)

// KeyCheckFailed is the status of a command from [CheckKeys] that has left a [KeyFailure], or else the agent's own.
const KeyCheckFailed = 117

// A KeyFailure is how a guest's request to a provider ended.
type KeyFailure struct {
	Provider string
	// Curl is curl's exit status, and HTTP the answer's, or 0 if no answer came from the provider.
	Curl, HTTP int
}

// The local gateway answers 502, and names itself, when it cannot reach a host.
const keyCheck = `ask() {
	answer=$(curl -sg --connect-timeout 10 --max-time 20 -w '\n%{http_code}' -H "Authorization: Bearer $3" --url "$2" </dev/null 2>/dev/null)
	status=$? code=${answer##*[!0-9]}
	case $code:$answer in
	200:*) return ;;
	'502:acq: '*) code=0 ;;
	429:* | 5??:*) echo "Warning: $1 answered $code to the key check, so it may be busy or down." >&2; return 0 ;;
	esac
	echo "$1 $status $((${code#00}+0))" >"$0" && exit $failed
	echo "acq: the key check of $1 failed; --no-key-check starts the agent anyway" >&2
	exit 1
}
command -v curl >/dev/null || { echo 'Warning: the sandbox has no curl, so no key was checked.' >&2; exit 0; }
`

// CheckKeys is a command that asks each provider for its models, with the placeholder of its key, and then becomes argv.
// So the check takes no exec of its own. At the first failure it writes the file note instead, and ends with [KeyCheckFailed].
func CheckKeys(providers []kits.Provider, note string, argv []string) []string {
	var asks strings.Builder
	for _, p := range providers {
		fmt.Fprintf(&asks, "ask %s %s \"$%s\"\n", Quote(p.ID), Quote(p.ModelsURL), p.KeyEnv)
	}
	script := fmt.Sprintf("(\nfailed=%d\n%s%s) && exec \"$@\"", KeyCheckFailed, keyCheck, &asks)
	return append([]string{"/bin/sh", "-c", script, note}, argv...)
}

// TakeKeyFailure is a command that prints, and removes, what [CheckKeys] wrote.
func TakeKeyFailure(note string) []string {
	return []string{"/bin/sh", "-c", "PATH=" + SystemPath + `; cat "$0" && rm -f "$0"`, note}
}

// ReadKeyFailure reads what [TakeKeyFailure] printed.
func ReadKeyFailure(output string) (f KeyFailure, found bool) {
	_, err := fmt.Sscanf(output, "%s %d %d", &f.Provider, &f.Curl, &f.HTTP)
	return f, err == nil
}
