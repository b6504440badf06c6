package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"acq/kits/catalog"
	"acq/kits/gitkit"
)

// A KitSource is a repository whose kits can be given by name.
type KitSource struct {
	// Repository is HOST/OWNER/REPO.
	Repository string `json:"repository"`
	Ref        string `json:"ref"`
	Dir        string `json:"dir"`
}

// DefaultKitSource holds the catalog.
func DefaultKitSource() KitSource { return KitSource{catalog.Repository, catalog.Commit, catalog.Dir} }

// NewKitSource takes a repository as HOST/OWNER/REPO, or as its https address.
func NewKitSource(repository, ref, dir string) (KitSource, error) {
	repository = strings.TrimPrefix(strings.TrimPrefix(repository, gitkit.Prefix), "https://")
	source := KitSource{strings.TrimSuffix(strings.TrimSuffix(repository, "/"), ".git"), ref, dir}
	if parts := strings.Split(source.Repository, "/"); len(parts) < 3 || slices.Contains(parts, "") || strings.ContainsAny(source.Repository, "@|#?, \t\n") {
		return source, errors.New("a kit source is HOST/OWNER/REPO, such as github.com/team/kits, with no credential")
	}
	_, err := gitkit.ParseSource(gitkit.Source{URL: source.url(), Ref: cmp.Or(ref, "HEAD"), Dir: dir}.String())
	return source, err
}

func (k KitSource) url() string { return "https://" + k.Repository + ".git" }

func (k KitSource) isDefault() bool { return strings.EqualFold(k.Repository, catalog.Repository) }

func parseKitSource(word string) (KitSource, error) {
	rest, dir, _ := strings.Cut(word, "|")
	repository, ref, _ := strings.Cut(rest, "@")
	return NewKitSource(repository, ref, dir)
}

// KitSources lists the default source, and then the user's.
func (s *Settings) KitSources() ([]KitSource, error) {
	own, err := list(s, "ACQ_KIT_SOURCES", KitSources, parseKitSource)
	return append([]KitSource{DefaultKitSource()}, slices.DeleteFunc(own, KitSource.isDefault)...), err
}

// PutKitSource stores a source in config.yaml, or removes it if it has no Ref.
func (s *Settings) PutKitSource(source KitSource) error {
	if source.isDefault() {
		return fmt.Errorf("%s is the default source, and stays as it is; a git+https:// source names another commit of it", catalog.Repository)
	}
	word := ""
	if source.Ref != "" {
		word = strings.TrimSuffix(source.Repository+"@"+source.Ref+"|"+source.Dir, "|")
	}
	return s.put(KitSources, source.Repository, word, func(word string) string {
		stored, _ := parseKitSource(word) // One that is wrong can be removed too.
		return stored.Repository
	})
}

// Kit turns what a user calls a kit into a kit block's source. That is a source already, a folder,
// a name in the catalog, SOURCE/KIT or KIT@SOURCE. A folder comes back as its real path.
func (s *Settings) Kit(ref string) (string, error) { return s.kit(ref, true) }

// kit takes a word for a folder only if here is set: what config.yaml names must not depend on a repository's folders.
func (s *Settings) kit(ref string, here bool) (string, error) {
	switch {
	case strings.HasPrefix(ref, gitkit.Prefix):
		source, err := gitkit.ParseSource(ref)
		return source.String(), err
	case strings.HasPrefix(ref, catalog.Prefix):
		_, err := catalog.Source(ref, "")
		return ref, err
	case strings.Contains(ref, "://"):
		return "", errors.New("a remote kit starts with git+, as in git+https://example.org/team/kits.git#ref=v2&dir=node")
	case slices.Contains(catalog.Names(), ref):
		return catalog.Prefix + ref, nil
	}
	name, from, found := strings.Cut(ref, "@")
	if !found {
		from, name = path.Dir(ref), path.Base(ref)
	}
	sources, err := s.KitSources()
	sources = slices.DeleteFunc(sources, func(k KitSource) bool {
		return !strings.HasSuffix(strings.ToLower("/"+k.Repository), strings.ToLower("/"+from))
	})
	// A source's kit outranks a folder of the same name, which a repository could hold.
	if spelt := strings.IndexAny(ref, "~/") == 0; spelt || here && (len(sources) == 0 || strings.HasPrefix(ref, ".")) {
		folder, err := s.Folder(ref)
		if info, missing := os.Stat(folder); err != nil || missing == nil && info.IsDir() {
			return folder, err
		}
	}
	switch {
	case err != nil:
		return "", err
	case len(sources) == 0:
		return "", fmt.Errorf("the kit %q is no folder, and is in no source that `acq kit list` or `acq kit-source ls` shows", ref)
	case len(sources) > 1:
		return "", fmt.Errorf("several kit sources are called %s; write %s@HOST/OWNER/REPO", from, name)
	case sources[0].isDefault() && slices.Contains(catalog.Names(), name):
		return catalog.Prefix + name, nil
	case sources[0].Ref == "":
		return "", fmt.Errorf("the kit source %[1]s has no ref; run `acq kit-source add %[1]s --ref REF`", sources[0].Repository)
	}
	return s.kit(gitkit.Source{URL: sources[0].url(), Ref: sources[0].Ref, Dir: strings.TrimPrefix(sources[0].Dir+"/"+name, "/")}.String(), false)
}

// kitList reads a variable's kits, or else a key's. given says that either is there.
func (s *Settings) kitList(variable string, key Key) (sources []string, given bool, err error) {
	_, given = s.env[variable]
	sources, err = list(s, variable, key, func(ref string) (string, error) { return s.kit(ref, given) })
	return sources, given || len(sources) > 0, err
}

// ProviderKits lists the sources that ACQ_PROVIDER_KITS or provider_kit chooses. A choice may be of none.
func (s *Settings) ProviderKits() (sources []string, chosen bool, err error) {
	return s.kitList("ACQ_PROVIDER_KITS", ProviderKit)
}

// ExtraKits lists the sources of ACQ_EXTRA_KITS, or else of extra_kits.
func (s *Settings) ExtraKits() ([]string, error) {
	sources, _, err := s.kitList("ACQ_EXTRA_KITS", ExtraKits)
	return sources, err
}
