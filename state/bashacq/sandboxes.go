// Package bashacq reads what the bash tool has stored. It never writes.
package bashacq

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"acq/kits/textfile"
)

// Files says where the bash tool's files are. None need exist.
type Files struct{ Provenance, Clones, Secrets, Bindings, Index string }

// A Sandbox is what the bash tool noted of one. Its older versions note no agent and no workspace.
type Sandbox struct {
	Name, Backend    string
	Agent, Workspace string
	// Clone is the folder of its clone, if it has one.
	Clone string
	// ProviderKits counts only if ChoseProviders is set.
	ProviderKits, ExtraKits, Kits []string
	ChoseProviders                bool
}

// Sandboxes lists those that have a note, whether or not their backend still has them.
func (f Files) Sandboxes() (all []Sandbox) {
	notes, _ := filepath.Glob(filepath.Join(globEscaper.Replace(f.Provenance), "*", "*.*.env"))
	for _, note := range notes {
		stem := strings.TrimSuffix(note, ".env")
		values, kits := readPairs(note), readPairs(stem+".kits")
		last := func(key string) string {
			configured, _ := readText(filepath.Join(stem+".config", key))
			noted := append([]string{""}, values[key]...)
			return cmp.Or(noted[len(noted)-1], strings.TrimSuffix(configured, "\n"))
		}
		sandbox := Sandbox{
			Name: strings.TrimSuffix(filepath.Base(stem), filepath.Ext(stem)), Backend: filepath.Base(filepath.Dir(note)), Agent: last("agent"),
			ProviderKits: strings.Fields(last("provider_kits")), ChoseProviders: last("provider_selection") == "explicit",
			ExtraKits: kits["extra"], Kits: kits["kit"],
		}
		if paths := slices.DeleteFunc([]string{last("workspace_source"), last("workspace")}, func(path string) bool {
			return !filepath.IsAbs(path) || strings.HasPrefix(path, f.Clones+string(filepath.Separator))
		}); len(paths) > 0 {
			sandbox.Workspace = paths[0]
		}
		if clones, _ := os.ReadDir(filepath.Join(f.Clones, sandbox.Name)); len(clones) > 0 {
			sandbox.Clone = filepath.Join(f.Clones, sandbox.Name, clones[0].Name())
		}
		all = append(all, sandbox)
	}
	return all
}

var globEscaper = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

func readText(path string) (string, error) {
	raw, err := textfile.Read(path, textfile.MaxBytes)
	if err == nil {
		raw, err = textfile.Source(raw)
	}
	return string(raw), err
}

// readPairs reads "key=value" lines. A note that cannot be read says nothing.
func readPairs(path string) map[string][]string {
	text, _ := readText(path)
	pairs := map[string][]string{}
	for line := range strings.SplitSeq(text, "\n") {
		if key, value, _ := strings.Cut(line, "="); value != "" {
			pairs[key] = append(pairs[key], value)
		}
	}
	return pairs
}
