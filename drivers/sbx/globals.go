//go:build linux || darwin

package sbx

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// A globalSecret is one that sbx lets every sandbox use at its hosts. No sandbox can be left out.
type globalSecret struct {
	name  string
	hosts []string
}

// globalSecrets leaves out those of services: sbx uses one only where a kit asks for it, and acq's asks for none.
func (d *driver) globalSecrets(ctx context.Context) (all []globalSecret, err error) {
	output, err := d.sbx.Ask(ctx, "secret", "ls", "--global", "--json")
	if err != nil {
		return nil, explain(err)
	}
	custom, err := parseList[storedSecret](output, "custom_secrets")
	if err != nil {
		return nil, err
	}
	for _, secret := range custom {
		if secret.Targets == nil {
			secret.Targets = []string{everything} // They may be under another key.
		}
		all = append(all, globalSecret{cmp.Or(secret.Env, "a custom secret"), secret.Targets})
	}
	others, err := parseList[storedSecret](output, "secrets")
	for _, secret := range others {
		if secret.Type == "registry" && secret.Scope == "global" {
			all = append(all, globalSecret{"the login", []string{secret.Name}})
		}
	}
	return all, err
}

// refuseGlobalSecrets fails if allowing these patterns would let a guest use a secret that the file does not give it.
func (d *driver) refuseGlobalSecrets(allowed []string) error {
	if len(allowed) == 0 {
		return nil
	}
	secrets, err := d.globals()
	if err != nil {
		return fmt.Errorf("looking for secrets that sbx gives to every sandbox: %w", err)
	}
	for _, secret := range secrets {
		for _, host := range secret.hosts {
			if slices.ContainsFunc(allowed, func(pattern string) bool { return mayOverlap(pattern, host) }) {
				return fmt.Errorf("sbx gives every sandbox %.80s for %.80s, which this one may reach; "+
					"remove it with `sbx secret rm`, and store it again with `--sandbox` for those that need it", secret.name, host)
			}
		}
	}
	return nil
}

// mayOverlap reports whether two of sbx's patterns can match one host, on any port. A doubt counts as a match.
func mayOverlap(a, b string) bool {
	hostOf := func(pattern string) string {
		host, _, _ := net.SplitHostPort(pattern)
		return strings.ToLower(cmp.Or(host, pattern))
	}
	within := func(host, pattern string) bool {
		if prefix, err := netip.ParsePrefix(pattern); err == nil {
			address, err := netip.ParseAddr(host)
			return err == nil && prefix.Contains(address)
		}
		star := strings.LastIndex(pattern, "*")
		return host == pattern || star >= 0 && strings.HasSuffix(host, pattern[star+1:])
	}
	a, b = hostOf(a), hostOf(b)
	return within(a, b) || within(b, a)
}
