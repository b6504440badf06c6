// Package gitkit fetches a kit's folder from a git repository, and keeps it in a cache by its hash.
// It also reads a revision of a checkout from git's objects.
package gitkit

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
)

// Prefix starts every git source.
const Prefix = "git+"

const (
	alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	example      = `"git+https://example.org/team/kits.git#ref=v2&dir=node"`
)

// A Source names a folder at a branch, tag or commit of a repository.
type Source struct {
	URL, Ref string
	// Dir is clean and relative; it is "." for the repository's root.
	Dir string
}

// String returns the canonical form, which [ParseSource] reads back.
func (s Source) String() string {
	return Prefix + s.URL + "#ref=" + s.Ref + "&dir=" + s.Dir
}

// ParseSource reads "git+URL#ref=REF&dir=PATH". Its errors never repeat the URL, which may hold a credential.
func ParseSource(text string) (Source, error) {
	address, parameters, _ := strings.Cut(strings.TrimPrefix(text, Prefix), "#")
	canonical, err := parseURL(address)
	if err != nil {
		return Source{}, err
	}
	values := map[string]string{}
	for parameter := range strings.FieldsFuncSeq(parameters, func(r rune) bool { return r == '&' }) {
		key, value, _ := strings.Cut(parameter, "=")
		if _, repeated := values[key]; repeated || key != "ref" && key != "dir" {
			return Source{}, errors.New("a git source takes ref and dir, once each, as in " + example)
		}
		values[key] = value
	}
	ref, dir := values["ref"], values["dir"]
	switch {
	case ref == "":
		return Source{}, errors.New("a git source needs a branch, tag or commit after #ref=, as in " + example)
	case strings.Trim(ref, alphanumeric+"._/+@-") != "" || strings.IndexAny(ref, alphanumeric+"_") != 0 || strings.Contains(ref, ".."):
		return Source{}, fmt.Errorf("%q is not the name of a branch, tag or commit", ref)
	case strings.Trim(dir, alphanumeric+"._/-") != "" || strings.IndexAny(dir, "/-") == 0 || slices.Contains(strings.Split(dir, "/"), ".."):
		return Source{}, fmt.Errorf(`%q is not a folder in the repository; write a relative path without ".."`, dir)
	}
	return Source{URL: canonical, Ref: ref, Dir: path.Clean(dir)}, nil
}

func parseURL(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Opaque != "" {
		return "", errors.New("the repository's address is not a URL; write it as in " + example)
	}
	_, hasPassword := parsed.User.Password()
	switch remote := parsed.Scheme == "https" || parsed.Scheme == "ssh"; {
	case hasPassword || parsed.User != nil && parsed.Scheme != "ssh":
		return "", errors.New("a source cannot hold a credential, since it is committed and logged; remove it, and give it to git's credential helper")
	case !remote && parsed.Scheme != "file":
		return "", errors.New("a git source starts with git+https://, git+ssh:// or git+file://")
	case parsed.RawQuery != "" || parsed.ForceQuery:
		return "", errors.New("a git source has no query; its parameters follow #, as in " + example)
	case remote && (parsed.Hostname() == "" || parsed.Hostname()[0] == '-' || strings.HasPrefix(parsed.User.Username(), "-")):
		return "", errors.New("the repository's address names no valid host")
	case !remote && (parsed.Host != "" || parsed.OmitHost || parsed.Path == ""):
		return "", errors.New("a git+file source has an absolute path, as in git+file:///srv/kits.git; for a folder of the project, write \"./kits/NAME\"")
	}
	parsed.Host = strings.ToLower(parsed.Host)
	return parsed.String(), nil
}
