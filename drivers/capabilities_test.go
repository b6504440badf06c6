package drivers

import (
	"slices"
	"testing"

	"acq/kits/netrule"
	"acq/spec"
)

func TestFeaturesOfSecrets(t *testing.T) {
	secret := func(env string, hosts ...netrule.Rule) spec.Secret { return spec.Secret{Env: env, Hosts: hosts} }
	wildcard, open := spec.Network{Baseline: []netrule.Rule{"*.a.example:443"}}, spec.Network{Tier: spec.Open}
	for name, test := range map[string]struct {
		network      spec.Network
		secrets      []spec.Secret
		port, prefix bool
	}{
		"the usual port":          {open, []spec.Secret{secret("A", "a.example:443"), secret("B", "b.example:443")}, false, false},
		"another port alone":      {wildcard, []spec.Secret{secret("A", "b.example:8443")}, false, false},
		"443 is allowed too":      {wildcard, []spec.Secret{secret("A", "x.a.example:8443")}, true, false},
		"both ports are its own":  {wildcard, []spec.Secret{secret("A", "a.example:443", "a.example:8443")}, false, false},
		"another secret's port":   {open, []spec.Secret{secret("A", "a.example:443"), secret("B", "b.example:443", "b.example:8443")}, true, false},
		"a name that starts with": {open, []spec.Secret{secret("TOKEN"), secret("TOKEN_RO")}, false, true},
	} {
		features := Features(spec.Machine{Network: test.network, Secrets: test.secrets}, false)
		if slices.Contains(features, FeatureSecretPort) != test.port || slices.Contains(features, FeatureSecretPrefix) != test.prefix {
			t.Errorf("%s: %q", name, features)
		}
	}
}
