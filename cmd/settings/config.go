package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"go.yaml.in/yaml/v4"

	"acq/kits/suggest"
	"acq/kits/textfile"
	"acq/spec/hostpath"
)

// A Key names a setting of config.yaml.
type Key string

// The keys.
const (
	Backend          Key = "backend"
	ExtraKits        Key = "extra_kits"
	ScopeGitHubToken Key = "scope_github_token"
	ProviderKit      Key = "provider_kit"
	KitSources       Key = "kit_sources"
	ProviderBindings Key = "provider_credential_bindings"
)

// Keys lists them all.
func Keys() []Key {
	return []Key{Backend, ExtraKits, ScopeGitHubToken, ProviderKit, KitSources, ProviderBindings}
}

// A config is the file as it was saved, and what it says.
type config struct {
	raw   []byte
	lines []string
	// entries are in the file's order. A list's value is its words.
	entries []entry
}

type entry struct {
	key            Key
	value, comment string
	// line counts from 0, and indent is the key's.
	line, indent int
}

func (c config) values() map[Key]string {
	values := map[Key]string{}
	for _, e := range c.entries {
		if values[e.key] = e.value; e.value == "" {
			delete(values, e.key)
		}
	}
	return values
}

// Get returns the value of a key, or "". Of several lines with one key, the last counts.
func (s *Settings) Get(key Key) (string, error) {
	c, err := s.config()
	return c.values()[key], err
}

func (s *Settings) read() (config, error) {
	raw, err := textfile.Read(s.Path, textfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return config{}, nil
	}
	var c config
	if err == nil {
		c, err = parse(raw)
	}
	if err != nil {
		return config{}, fmt.Errorf("%s: %w", s.Path, err)
	}
	return c, nil
}

func parse(raw []byte) (config, error) {
	text, err := textfile.Source(raw)
	if err != nil {
		return config{}, err
	}
	c := config{raw: raw, lines: slices.Collect(strings.Lines(string(text)))}
	// Only a Node lets a key repeat.
	root, err := textfile.YAML(text)
	if syntax, ok := errors.AsType[*textfile.SyntaxError](err); ok {
		return c, fmt.Errorf("line %d: %w", syntax.Line, err)
	} else if err != nil || root == nil {
		return c, err
	}
	if root.Kind != yaml.MappingNode {
		return c, c.errorAt(root, `this is not "key: value", with a space after the colon.`)
	}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], pair[1]
		e := entry{key: Key(key.Value), comment: value.LineComment + key.LineComment, line: key.Line - 1, indent: key.Column - 1}
		if slices.Contains(Keys(), e.key) {
			if e.value, err = words(value); err != nil {
				return c, c.errorAt(key, fmt.Sprintf("%s: %v.", e.key, err))
			}
		} else if near, found := suggest.Nearest(strings.TrimSpace(key.Value), keyNames()); found {
			// Other keys may be another version's, but a setting that is misspelt must not go unnoticed.
			return c, c.errorAt(key, fmt.Sprintf("there is no setting %q; did you mean %q?", key.Value, near))
		}
		c.entries = append(c.entries, e)
	}
	return c, nil
}

func (c config) errorAt(node *yaml.Node, problem string) error {
	hint := textfile.Hint(c.lines[min(node.Line, len(c.lines))-1])
	return fmt.Errorf("line %d: %s", node.Line, strings.TrimSuffix(strings.TrimSpace(problem+" "+hint), "."))
}

func keyNames() (names []string) {
	for _, key := range Keys() {
		names = append(names, string(key))
	}
	return names
}

func words(value *yaml.Node) (string, error) {
	items := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		items = value.Content
	}
	var all []string
	for _, item := range items {
		if item.Kind != yaml.ScalarNode {
			return "", errors.New("write one or more words, with spaces between them")
		}
		if strings.IndexAny(item.Value, "“‘") == 0 {
			return "", errors.New("the value needs no quotes")
		}
		if item.ShortTag() != "!!null" {
			all = append(all, strings.Fields(item.Value)...)
		}
	}
	return strings.Join(all, " "), nil
}

// Set stores a value, or with "" removes the key.
func (s *Settings) Set(key Key, value string) error {
	return s.change(key, func(string) (string, error) { return value, nil })
}

// change rewrites one key's lines, and leaves all others as they are.
func (s *Settings) change(key Key, edit func(old string) (string, error)) error {
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o700); err != nil {
		return err
	}
	lock := flock.New(s.Path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	before, err := s.read()
	if err != nil {
		return err
	}
	wanted := before.values()
	value, err := edit(wanted[key])
	if err != nil || value == wanted[key] {
		return err
	}
	if wanted[key] = value; value == "" {
		delete(wanted, key)
	}
	text := before.with(key, value)
	if after, err := parse(text); err != nil || !maps.Equal(after.values(), wanted) || !slices.Equal(after.others(key), before.others(key)) {
		return fmt.Errorf(`%s was left as it is, since it does not have one "key: value" to a line; set %s to %q by hand`, s.Path, key, value)
	}
	path, mode := hostpath.Real(s.Path), fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	s.config = sync.OnceValues(s.read)
	return atomicwriter.WriteFile(path, text, mode)
}

func (c config) others(but Key) (keys []Key) {
	for _, e := range c.entries {
		if e.key != but {
			keys = append(keys, e.key)
		}
	}
	return keys
}

// with puts a value in the place of the key's last line. It is unquoted, since the bash tool would keep the quotes.
func (c config) with(key Key, value string) []byte {
	lines, indent, comment := append(slices.Clone(c.lines), ""), "", ""
	at := len(c.lines)
	if end := slices.Index(lines, "...\n"); end >= 0 {
		at = end
	}
	for i, e := range c.entries {
		if indent = strings.Repeat(" ", e.indent); e.key != key {
			continue
		}
		end := len(c.lines)
		if i+1 < len(c.entries) {
			end = c.entries[i+1].line
		}
		for n := e.line; n < end; n++ {
			if text := strings.TrimSpace(lines[n]); text != "" && text[0] != '#' && text != "..." {
				lines[n] = ""
			}
		}
		if at, comment = e.line, e.comment; comment != "" {
			lines[at] = indent + comment + "\n"
		}
	}
	if value != "" {
		if comment != "" {
			lines[at] = ""
		}
		lines[at] = indent + strings.TrimSpace(fmt.Sprintf("%s: %s %s", key, value, comment)) + "\n" + lines[at]
	}
	return textfile.Restore([]byte(strings.Join(lines, "")), c.raw)
}

// put replaces, in a key's list, the word that has an id. With word "" it removes it.
func (s *Settings) put(key Key, id, word string, idOf func(word string) string) error {
	return s.change(key, func(old string) (string, error) {
		all := slices.DeleteFunc(strings.Fields(old), func(w string) bool { return w == none })
		kept := slices.DeleteFunc(slices.Clone(all), func(w string) bool { return strings.EqualFold(idOf(w), id) })
		if word == "" && len(kept) == len(all) {
			return "", fmt.Errorf("%s in %s does not list %s", key, s.Path, id)
		}
		return strings.TrimSpace(strings.Join(append(kept, word), " ")), nil
	})
}

// none is an empty list.
const none = "none"

// list parses each word of a variable, or else of a key.
func list[T any](s *Settings, variable string, key Key, parse func(string) (T, error)) (items []T, err error) {
	value, from, err := s.lookup(variable, key)
	if err != nil || value == none {
		return nil, err
	}
	for word := range strings.FieldsSeq(value) {
		item, err := parse(word)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", from, err)
		}
		items = append(items, item)
	}
	return items, nil
}
