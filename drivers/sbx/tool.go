//go:build linux || darwin

package sbx

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"acq/drivers"
	"acq/drivers/clitool"
)

var errMissing = errors.New("sbx is not installed")

// findTool leaves SSH_AUTH_SOCK out of the environment, since sbx would forward that agent.
func findTool(options Options) (clitool.Tool, error) {
	t := clitool.Tool{Env: []string{"NO_COLOR=1"}, Flags: []string{"--no-input"}, Trace: options.Trace}
	for _, entry := range options.Environ {
		if drivers.SteersNetwork(entry) || slices.ContainsFunc([]string{
			"PATH=", "HOME=", "USER=", "LOGNAME=", "TMPDIR=", "DBUS_SESSION_BUS_ADDRESS=", "XDG_", "DOCKER_", "SANDBOXES_", "SBX_",
		}, func(prefix string) bool { return strings.HasPrefix(entry, prefix) }) {
			t.Env = append(t.Env, entry)
		}
	}
	if t.Path = clitool.Find(Name, filepath.SplitList(drivers.Getenv(t.Env, "PATH"))); t.Path == "" {
		return t, errMissing
	}
	return t, nil
}

// catalogOf describes what decides which sandboxes sbx sees.
func catalogOf(t clitool.Tool) string {
	var settings []string
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "SANDBOXES_STORAGE_ROOT", "DOCKER_SANDBOXES_API"} {
		settings = append(settings, name+"="+drivers.Getenv(t.Env, name))
	}
	return strings.Join(settings, " ")
}

// oldest is the first version that can take a secret on standard input, and be told never to prompt.
const oldest = "0.51.0"

func parseVersion(output string) (string, error) {
	if number := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(output); semver.IsValid("v" + number) {
		return number, nil
	}
	return "", fmt.Errorf("`sbx --version` printed %.80q, and no version", output)
}

// checkVersion comes before any other call.
func checkVersion(ctx context.Context, t clitool.Tool, cacheDir string) (string, error) {
	upgrade := "sudo apt-get install --only-upgrade docker-sbx"
	if runtime.GOOS == "darwin" {
		upgrade = "brew upgrade docker/tap/sbx"
	}
	version, err := clitool.Version(ctx, t, cacheDir, parseVersion)
	switch {
	case clitool.Says(err, "unknown flag"): // The flag is as old as that version.
		return "", fmt.Errorf("this sbx is older than %s; run `%s`", oldest, upgrade)
	case err == nil && semver.Compare("v"+version, "v"+oldest) < 0:
		return "", fmt.Errorf("sbx %s is older than %s; run `%s`", version, oldest, upgrade)
	}
	return version, err
}

// explain adds the fix to a failure that has one.
func explain(err error) error {
	switch {
	case clitool.Says(err, "not signed in to Docker"), clitool.Says(err, "not authenticated to Docker"):
		return errors.New("you are not signed in to Docker; run `sbx login`")
	case clitool.Says(err, "network policy has not been initialized"):
		return errors.New("sbx has no network policy yet; run `sbx policy init deny-all`, under which every tier works")
	}
	return err
}

// parseList finds a list among any notices, by itself or as the value of key. One that is cut off is an error.
// No error quotes the output, which may be a list of secrets.
func parseList[T any](output []byte, key string) (list []T, err error) {
	for rest := output; len(rest) > 0; _, rest, _ = bytes.Cut(rest, []byte("\n")) {
		if rest[0] != '[' && rest[0] != '{' {
			continue
		}
		var document json.RawMessage
		err := json.NewDecoder(bytes.NewReader(rest)).Decode(&document)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			break
		}
		var object map[string]json.RawMessage
		if json.Unmarshal(document, &object) == nil {
			document = object[key]
		}
		if list = nil; json.Unmarshal(document, &list) == nil {
			return list, nil
		}
	}
	return nil, fmt.Errorf("sbx printed no whole list of %s that acq can read", key)
}

func list[T any](ctx context.Context, t clitool.Tool, key string, args ...string) ([]T, error) {
	output, err := t.Ask(ctx, append(args, "--json")...)
	if err != nil {
		return nil, explain(err)
	}
	return parseList[T](output, key)
}

// A sandbox is a row of `sbx ls`.
type sandbox struct {
	Name   string `json:"name"`
	ID     string `json:"id"`
	Status string `json:"status"`
}

// find returns ref's identity and status. Only a list whose every row can be read says that a name is absent.
func find(sandboxes []sandbox, ref drivers.Ref) (string, drivers.Status, error) {
	index := slices.IndexFunc(sandboxes, func(s sandbox) bool { return strings.EqualFold(s.Name, ref.Name) })
	if index < 0 {
		if slices.ContainsFunc(sandboxes, func(s sandbox) bool { return s.Name == "" }) {
			return "", drivers.Unknown, errors.New("`sbx ls` printed a sandbox with no name")
		}
		return "", drivers.Absent, nil
	}
	found := sandboxes[index]
	switch id := strings.ToLower(found.ID); {
	case id == "":
		return "", drivers.Unknown, fmt.Errorf("`sbx ls` printed no ID for %s", ref.Name)
	case ref.Identity != "" && id != ref.Identity:
		return id, drivers.Foreign, nil
	case found.Status == "running":
		return id, drivers.Running, nil
	case found.Status == "stopped":
		return id, drivers.Stopped, nil
	default:
		return id, drivers.Unknown, strangeState(found)
	}
}

// A strangeState is a sandbox that is neither running nor stopped.
type strangeState sandbox

func (s strangeState) Error() string {
	return fmt.Sprintf("sbx says that %s is %.40q", s.Name, s.Status)
}
