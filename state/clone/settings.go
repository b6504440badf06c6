package clone

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// settings has the values of each key, in git's order.
type settings map[string][]string

func (g git) settings(ctx context.Context) (settings, error) {
	output, err := g.run(ctx, "config", "--list", "--null")
	all := settings{}
	for _, record := range split(output, "\x00") {
		key, value, hasValue := strings.Cut(record, "\n")
		if !hasValue {
			value = "true"
		}
		all[key] = append(all[key], value)
	}
	return all, err
}

func (s settings) get(key string) string {
	if values := s[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (s settings) on(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(s.get(key)))
}

// userFile finds the user's global "ignore" or "attributes" file, which key may name.
func (s settings) userFile(key, name string, environ []string) string {
	home, path := getenv(environ, "HOME"), s.get(key)
	switch xdg := getenv(environ, "XDG_CONFIG_HOME"); {
	case strings.HasPrefix(path, "~/"):
		return filepath.Join(home, path[2:])
	case path != "":
		return path
	case xdg != "":
		return filepath.Join(xdg, "git", name)
	}
	return filepath.Join(home, ".config", "git", name)
}

func getenv(environ []string, name string) (value string) {
	for _, entry := range environ {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}

// setting is the text of a config file that gives key those values.
func setting(key string, values ...string) (text string) {
	first, last := strings.Index(key, "."), strings.LastIndex(key, ".")
	section := key[:first]
	if first != last {
		section += " " + quoteValue(key[first+1:last])
	}
	for _, value := range values {
		text += "\t" + key[last+1:] + " = " + quoteValue(value) + "\n"
	}
	if text == "" {
		return ""
	}
	return "[" + section + "]\n" + text
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)

func quoteValue(text string) string { return `"` + escaper.Replace(text) + `"` }

// readerConfig starts the config of a repository that reads a guest's objects. It believes none of the caches among them.
func readerConfig(format string) string {
	config := setting("core.commitGraph", "false") + setting("core.multiPackIndex", "false") + setting("pack.useBitmaps", "false")
	if format == "sha1" {
		return config + setting("core.repositoryFormatVersion", "0")
	}
	return config + setting("core.repositoryFormatVersion", "1") + setting("extensions.objectFormat", format)
}
