package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
)

// A Binding pins the variable and the hosts of a model provider's key, whatever its kit says. ID also names the secret.
type Binding struct {
	ID    string         `json:"id"`
	Env   string         `json:"env"`
	Hosts []netrule.Rule `json:"hosts,omitempty"`
}

// DefaultProvider is the one whose binding is built in.
const DefaultProvider = "usai"

// NewBinding checks a binding. It may have no hosts.
func NewBinding(id, env string, hosts []string) (Binding, error) {
	binding := Binding{ID: id, Env: env}
	if err := cmp.Or(kits.CheckProviderID(id), spec.CheckSecretEnv(env)); err != nil {
		return binding, err
	}
	for _, name := range spec.BuiltinSecretNames() {
		if builtin, _ := spec.BuiltinSecret(name); (name == id || builtin.Env == env) && (name != DefaultProvider || name != id || builtin.Env != env) {
			return binding, fmt.Errorf("%s and %s are a built-in service's; `acq secret set -g %[1]s --host HOST` moves that, or choose other names", name, builtin.Env)
		}
	}
	for _, host := range hosts {
		rule, err := netrule.Parse(host)
		if err != nil {
			return binding, err
		}
		if rule.IsCIDR() || rule[0] == '*' {
			return binding, fmt.Errorf("%q is a range; name each host that may receive the key", host)
		}
		binding.Hosts = append(binding.Hosts, rule)
	}
	binding.Hosts = slices.Compact(slices.Sorted(slices.Values(binding.Hosts)))
	return binding, nil
}

func parseBinding(word string) (Binding, error) {
	id, rest, _ := strings.Cut(word, "=")
	env, hosts, _ := strings.Cut(rest, "@")
	return NewBinding(id, env, strings.FieldsFunc(hosts, func(r rune) bool { return r == ',' }))
}

// ProviderBindings lists, by ID, the built-in binding, overlaid by config.yaml's and then by ACQ_PROVIDER_CREDENTIAL_BINDINGS.
func (s *Settings) ProviderBindings() ([]Binding, error) {
	builtin, _ := spec.BuiltinSecret(DefaultProvider)
	byID := map[string]Binding{DefaultProvider: {DefaultProvider, builtin.Env, builtin.Hosts}}
	for _, variable := range []string{"", "ACQ_PROVIDER_CREDENTIAL_BINDINGS"} {
		if variable != "" && s.env[variable] == "" {
			continue
		}
		layer, err := list(s, variable, ProviderBindings, parseBinding)
		if err != nil {
			return nil, err
		}
		for _, binding := range layer {
			if len(binding.Hosts) == 0 {
				binding.Hosts = byID[binding.ID].Hosts
			}
			byID[binding.ID] = binding
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Binding) int { return strings.Compare(a.ID, b.ID) }), nil
}

// ProviderPins lists the bindings that the user has made, as the secrets that they describe.
func (s *Settings) ProviderPins() (pins []spec.Secret, err error) {
	bindings, err := s.ProviderBindings()
	for _, binding := range bindings {
		if builtin, known := spec.BuiltinSecret(binding.ID); !known || !slices.Equal(binding.Hosts, builtin.Hosts) {
			pins = append(pins, spec.Secret{Name: binding.ID, Env: binding.Env, Hosts: binding.Hosts})
		}
	}
	return pins, err
}

// PutProviderBinding stores a binding in config.yaml, or removes it if it has no Env.
func (s *Settings) PutProviderBinding(binding Binding) error {
	var word string
	if binding.Env != "" {
		var hosts []string
		for _, rule := range binding.Hosts {
			hosts = append(hosts, strings.TrimSuffix(string(rule), ":443"))
		}
		word = binding.ID + "=" + binding.Env + "@" + strings.Join(hosts, ",")
	}
	return s.put(ProviderBindings, binding.ID, word, func(word string) string {
		id, _, _ := strings.Cut(word, "=")
		return id
	})
}
