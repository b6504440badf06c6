// Package provider reads the part of a provider kit that describes a model endpoint. All of that is data, and nothing in it is run.
package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"acq/kits"
	"acq/kits/netrule"
	"acq/kits/textfile"
)

// ManifestName is the file that makes a kit a provider kit.
const ManifestName = "provider-input.json"

const (
	manifestV1 = "acq-provider-input-bundle/v1"
	manifestV2 = "acq-provider-input-bundle/v2"
	manifestV3 = "acq-provider-input-bundle/v3"
)

type manifest struct {
	SchemaVersion      string   `json:"schemaVersion"`
	ProviderID         string   `json:"providerId"`
	FactsPath          string   `json:"factsPath"`
	SnapshotPath       string   `json:"snapshotPath"`
	NormalizerPath     string   `json:"normalizerPath"`
	ProjectedPath      string   `json:"projectedPath"`
	ProviderPath       string   `json:"providerPath"`
	CredentialEnvNames []string `json:"credentialEnvNames"`
	Discovery          struct {
		Adapter string `json:"adapter"`
	} `json:"discovery"`
}

type facts struct {
	SchemaVersion string `json:"schemaVersion"`
	ProviderID    string `json:"providerId"`
	APIProtocol   string `json:"apiProtocol"`
	Host          string `json:"host"`
	BaseURL       string `json:"baseUrl"`
	ModelsURL     string `json:"modelsUrl"`
	KeyEnv        string `json:"keyEnv"`
}

// A snapshot has more fields, which are for the kits that read it.
type snapshot struct {
	SchemaVersion string `json:"schemaVersion"`
	ProviderID    string `json:"providerId"`
	Models        []struct {
		ID string `json:"id"`
	} `json:"models"`
	Recommendations map[string]string `json:"recommendations"`
}

// Input is what a provider kit adds to its spec.yaml.
type Input struct {
	Provider kits.Provider
	Files    []kits.File
	Notes    []string
}

// Read reads a provider kit's files through open, and adds those that a guest gets to contents. allow is the kit's own list.
func Read(open func(name string) ([]byte, error), allow []netrule.Rule, contents kits.Contents) (in Input, err error) {
	var m manifest
	var f facts
	var s snapshot
	if _, err := load(open, ManifestName, &m, true, func() error { return m.check(open) }); err != nil {
		return in, err
	}
	if _, err := load(open, m.FactsPath, &f, true, func() (err error) {
		in.Provider, err = f.provider(m, allow)
		return err
	}); err != nil {
		return in, err
	}
	models, err := load(open, m.SnapshotPath, &s, false, func() error { return s.check(m.ProviderID) })
	if err != nil {
		return in, err
	}
	// The guest gets the facts that were checked, and not a text in which its own parser might find others.
	checked, err := json.MarshalIndent(f, "", "  ")
	serve := func(name string, content []byte) kits.File {
		return kits.File{Path: path.Join(kits.ProvidersDir, m.ProviderID, name), Mode: 0o444, Digest: contents.Add(content), Served: true}
	}
	in.Files = []kits.File{serve("facts.json", append(checked, '\n')), serve("snapshot.json", models)}
	if m.SchemaVersion == manifestV3 {
		in.Notes = []string{"its models are those of its snapshot, which may be out of date; acq does not run its discovery adapter"}
	}
	return in, err
}

// load decodes and checks one file, and names it in each error.
func load[T any](open func(string) ([]byte, error), name string, into *T, closed bool, check func() error) ([]byte, error) {
	text, err := open(name)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if closed {
		decoder.DisallowUnknownFields()
	}
	if syntax, wrong := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); wrong {
		number := 1 + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		line, _ := textfile.Line(text, number)
		return nil, errors.New(strings.TrimSpace(fmt.Sprintf("%s is not valid JSON, on line %d: %v. %s", name, number, syntax, textfile.Hint(line))))
	}
	err = decoder.Decode(into)
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the file"), wrong.Value)
	} else if err == nil {
		err = check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s", name, strings.ReplaceAll(strings.TrimPrefix(err.Error(), "json: "), "\n", "; "))
	}
	return text, nil
}

// expect refuses a field with another value. An empty one means that the field does not belong.
func expect(field, value, wanted string) error {
	switch {
	case value == wanted:
		return nil
	case wanted == "":
		return fmt.Errorf("this schemaVersion has no %s; remove it", field)
	}
	return fmt.Errorf("%s is %.80q, and must be %q", field, value, wanted)
}

func checkPath(field, name string) error {
	if !fs.ValidPath(name) || name == "." || strings.Contains(name, `\`) {
		return fmt.Errorf(`%s is %.80q; write a path inside the kit, such as "provider/facts.json"`, field, name)
	}
	return nil
}

func (m *manifest) check(open func(string) ([]byte, error)) error {
	var projected, adapter string
	var normalizer error
	relative := "models/providers/" + m.ProviderID
	switch m.SchemaVersion {
	case manifestV1:
		projected, relative = kits.ServedDir+"/"+relative, ""
		fallthrough
	case manifestV2:
		if normalizer = checkPath("normalizerPath", m.NormalizerPath); normalizer == nil {
			_, normalizer = open(m.NormalizerPath)
		}
	case manifestV3:
		adapter, normalizer = "usai-openai-list/v1", expect("normalizerPath", m.NormalizerPath, "")
		if m.ProviderID != "usai" {
			return fmt.Errorf("%s has a discovery adapter only for the providerId usai; use %s", manifestV3, manifestV2)
		}
	default:
		return fmt.Errorf("schemaVersion is %.80q, and acq knows %s to v3", m.SchemaVersion, manifestV1)
	}
	return errors.Join(kits.CheckProviderID(m.ProviderID), checkPath("factsPath", m.FactsPath), checkPath("snapshotPath", m.SnapshotPath), normalizer,
		expect("projectedPath", m.ProjectedPath, projected), expect("providerPath", m.ProviderPath, relative), expect("discovery.adapter", m.Discovery.Adapter, adapter))
}

func (f *facts) provider(m manifest, allow []netrule.Rule) (kits.Provider, error) {
	base, baseErr := f.endpoint("baseUrl", f.BaseURL)
	host, modelsErr := f.endpoint("modelsUrl", f.ModelsURL)
	err := errors.Join(expect("schemaVersion", f.SchemaVersion, "acq-provider-facts/v1"), expect("providerId", f.ProviderID, m.ProviderID),
		expect("apiProtocol", f.APIProtocol, "openai-compatible"), baseErr, modelsErr)
	switch {
	case err != nil:
	case base != host:
		err = errors.New("baseUrl and modelsUrl must have the same port")
	case !slices.Contains(allow, host):
		err = fmt.Errorf("the kit does not allow %s; add it to caps.network.allow", host)
	case kits.CheckEnvName(f.KeyEnv) != nil || f.KeyEnv != strings.ToUpper(f.KeyEnv):
		err = fmt.Errorf("keyEnv is %.80q; write a variable's name in upper case", f.KeyEnv)
	case !slices.Contains(m.CredentialEnvNames, f.KeyEnv):
		err = fmt.Errorf("keyEnv is %s, which credentialEnvNames in %s does not list", f.KeyEnv, ManifestName)
	}
	return kits.Provider{ID: f.ProviderID, Host: host, ModelsURL: f.ModelsURL, KeyEnv: f.KeyEnv}, err
}

// endpoint returns the host and port of a URL, which must be ones that every client reads alike.
func (f *facts) endpoint(field, text string) (netrule.Rule, error) {
	address, err := url.Parse(text)
	unclear := strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == '\\' || r == '#' })
	if err != nil || unclear || kits.CheckArg(text) != nil || address.Scheme != "https" || address.User != nil {
		return "", fmt.Errorf("%s must be an https address in ASCII, with no credential, space or fragment", field)
	}
	rule, err := netrule.Parse(address.Host)
	if _, isAddress := rule.Addresses(); err != nil || isAddress || rule[0] == '*' || !strings.EqualFold(address.Hostname(), f.Host) {
		return "", fmt.Errorf("%s must be on the host %.80q, and that must be a DNS name", field, f.Host)
	}
	return rule, nil
}

func (s *snapshot) check(provider string) error {
	err := errors.Join(expect("schemaVersion", s.SchemaVersion, "acq-neutral-model-catalog/v1"), expect("providerId", s.ProviderID, provider))
	if err != nil || s.Models == nil {
		return cmp.Or(err, errors.New("it needs a list of models"))
	}
	listed := map[string]bool{}
	for i, model := range s.Models {
		if model.ID == "" || listed[model.ID] {
			return fmt.Errorf("models[%d] needs an id that no other model has", i)
		}
		listed[model.ID] = true
	}
	for role, model := range s.Recommendations {
		if !listed[model] {
			return fmt.Errorf("the recommendation %.80q is of %.80q, which models does not list", role, model)
		}
	}
	return nil
}
