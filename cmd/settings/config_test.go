package settings

import (
	"maps"
	"strings"
	"testing"

	"acq/kits"
)

func TestAnErrorNamesItsLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"a: b\nbackend: “sbx”":     "line 2: backend: the value needs no quotes. This line holds the curly quote",
		"backend:\u00a0sbx":        "U+00A0",
		"\u00a0\u00a0backend: sbx": "U+00A0",
		"extra_kits:\n\t- a":       "line 2: this is not valid YAML",
		"a: b\n# caf\xe9":          "line 2 is not UTF-8",
		"a: " + strings.Repeat("[", 65) + strings.Repeat("]", 65): "64 levels",
	} {
		if _, err := parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("---\n# Mine\nbackend: sbx # why\nextra_kits:\n- a\n- 'b c'\ntheme: &t {a: b}\nkit_sources: h/o/r@v1|d\n...\n")
	f.Add("provider_credential_bindings: acme=KEY@a.example,b.example:8443")
	f.Fuzz(func(t *testing.T, text string) {
		read, err := parse([]byte(text))
		if err != nil {
			return
		}
		saved := "\ufeff" + strings.ReplaceAll(strings.Join(read.lines, ""), "\n", "\r\n")
		if again, err := parse([]byte(saved)); err != nil || !maps.Equal(again.values(), read.values()) {
			t.Errorf("saved on Windows, %q is %q, %v", read.values(), again.values(), err)
		}
		for word := range strings.FieldsSeq(read.values()[KitSources]) {
			if source, err := parseKitSource(word); err == nil && strings.ContainsAny(source.url(), "@?#") {
				t.Errorf("%q is fetched from %s", word, source.url())
			}
		}
		for word := range strings.FieldsSeq(read.values()[ProviderBindings]) {
			if binding, err := parseBinding(word); err == nil && kits.CheckEnvName(binding.Env) != nil {
				t.Errorf("%q binds %+v", word, binding)
			}
		}
		s, want := open(t, text), read.values()
		if err := s.Set(Backend, "msb"); err == nil {
			want[Backend] = "msb"
		}
		if after, err := s.read(); err != nil || !maps.Equal(after.values(), want) {
			t.Errorf("setting a key made %q of %q: %v", after.values(), want, err)
		}
	})
}
