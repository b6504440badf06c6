//go:build linux

package standin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
)

var errNoPolicy = errors.New("global network policy has not been initialized")

type rule struct {
	ID         string            `json:"id"`
	Scope      string            `json:"scope"`
	Type       string            `json:"resource_type"`
	Decision   string            `json:"decision"`
	Resources  []string          `json:"resources"`
	Origin     string            `json:"origin"`
	Layer      string            `json:"layer"`
	Status     string            `json:"status"`
	Provenance map[string]string `json:"provenance,omitempty"`
}

func newRule(id, sandbox, decision, via string, resources ...string) rule {
	r := rule{id, scopeOf(sandbox), "network", decision, resources, "local", "local", "active", map[string]string{"created_via": via}}
	if sandbox != "" {
		r.Origin = "scoped"
	}
	return r
}

func scopeOf(sandbox string) string {
	if sandbox == "" {
		return "global"
	}
	return "sandbox:" + sandbox
}

func initPolicy(c call) error {
	return change(func(s *state) error {
		preset, known := map[string][]rule{
			"deny-all":  nil,
			"balanced":  {newRule("default-ai-services", "", "allow", "default", "dockers.localhost")},
			"allow-all": {newRule("default-allow-all", "", "allow", "default", "**")},
		}[c.args[0]]
		if !known || s.Initialized {
			return errors.New("the policy is already initialized, or there is no such preset")
		}
		s.Initialized, s.Rules = true, preset
		return nil
	})
}

func resetPolicy(c call) error {
	return change(func(s *state) error {
		err := c.needs("force")
		for _, b := range s.Sandboxes {
			err = errors.Join(err, b.halt())
		}
		s.Initialized, s.Rules = false, nil
		return err
	})
}

// effective adds the rules that sbx lists by itself. Under an organisation, the machine's allows count for nothing.
func (s *state) effective() []rule {
	files := newRule("default-fs-read-allow-all", "", "allow", "default", "**")
	files.Type = "filesystem:read"
	all := append(slices.Clone(s.Rules), files)
	if fault("organisation") {
		for i := range all {
			if all[i].Decision == "allow" {
				all[i].Status = "inactive"
			}
		}
		all = append(all, rule{ID: "theirs", Scope: "global", Type: "network", Decision: "allow", Resources: []string{"corp.localhost"}, Status: "active"})
	}
	return all
}

func listRules(c call) error {
	s, err := load()
	if err = errors.Join(err, c.needs("json")); err != nil {
		return err
	}
	if !s.Initialized {
		return errNoPolicy
	}
	fallback := newRule("default-deny-all", "", "deny", "", "**")
	fallback.Provenance = nil
	return show(map[string][]rule{"rules": slices.DeleteFunc(append(s.effective(), fallback), func(r rule) bool {
		return r.Status != "active" && !c.has("include-inactive")
	})})
}

func addRule(c call) error {
	return change(func(s *state) error {
		return s.addRules(c.Parent().Name(), c.text("sandbox"), strings.Split(c.args[0], ","))
	})
}

func (s *state) addRules(decision, sandbox string, resources []string) error {
	if _, err := s.find(sandbox); err != nil && sandbox != "" {
		return err
	}
	for _, resource := range resources {
		if _, err := netip.ParsePrefix(resource); err != nil && !matches(`\*\*|((\*\*?\.)?[a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?`, resource) {
			return fmt.Errorf("invalid resource %q", resource)
		}
		switch i := slices.IndexFunc(s.Rules, func(r rule) bool { return r.Scope == scopeOf(sandbox) && r.Resources[0] == resource }); {
		case i < 0:
			s.Rules = append(s.Rules, newRule(rand.Text(), sandbox, decision, "added", resource))
		case s.Rules[i].Decision != decision:
			return fmt.Errorf("%q conflicts with existing %s rule", resource, s.Rules[i].Decision)
		}
	}
	return nil
}

func removeRule(c call) error {
	return change(func(s *state) error {
		for key := range strings.SplitSeq(cmp.Or(c.text("id"), c.text("resource")), ",") {
			i := slices.IndexFunc(s.Rules, func(r rule) bool {
				return r.Scope == scopeOf(c.text("sandbox")) && (r.ID == key || r.Resources[0] == key)
			})
			if i < 0 {
				return errors.New("rule not found")
			}
			s.Rules = slices.Delete(s.Rules, i, i+1)
		}
		return c.needs("force")
	})
}

// covers matches as sbx does: "*" is one label, "**" any number, and a pattern with no port has all.
func covers(pattern, host, port string) bool {
	if prefix, err := netip.ParsePrefix(pattern); err == nil {
		address, err := netip.ParseAddr(host)
		return err == nil && prefix.Contains(address)
	}
	if name, only, err := net.SplitHostPort(pattern); err == nil {
		return only == port && covers(name, host, port)
	}
	return matches(strings.NewReplacer(`\*\*`, ".+", `\*`, "[^.]+").Replace(regexp.QuoteMeta(pattern)), host)
}

func (s *state) allows(sandbox, host, port string) bool {
	decided := map[string]bool{}
	for _, r := range s.effective() {
		if r.Type == "network" && r.Status == "active" && (r.Scope == "global" || r.Scope == scopeOf(sandbox)) && covers(r.Resources[0], host, port) {
			decided[r.Decision] = true
		}
	}
	return decided["allow"] && !decided["deny"]
}

type secret struct {
	Scope       string   `json:"scope"`
	Env         string   `json:"env"`
	Placeholder string   `json:"placeholder"`
	Targets     []string `json:"targets"`
	Value       string   `json:"secret"`
}

// picks reports whether a call's flags name a secret.
func (c call) picks(held secret) bool {
	return held.Scope == cmp.Or(c.text("sandbox"), "global") && held.Placeholder == cmp.Or(c.text("placeholder"), held.Placeholder)
}

func setSecret(c call) error {
	value, err := io.ReadAll(os.Stdin)
	if err = errors.Join(err, c.needs("value-stdin"), c.needs("host"), c.needs("placeholder")); err != nil {
		return err
	}
	return change(func(s *state) error {
		switch {
		case slices.ContainsFunc(c.list("host"), func(host string) bool { return strings.Count(host, ":") == 1 }):
			return errors.New("a host has no port")
		case fault("secret-rejected"):
			return fmt.Errorf("the keychain rejected %s", value)
		case fault("secret-lost"), fault("secret-kept") && slices.ContainsFunc(s.Secrets, c.picks):
			fmt.Println("Cancelled")
			return nil
		}
		s.Secrets = append(slices.DeleteFunc(s.Secrets, c.picks),
			secret{cmp.Or(c.text("sandbox"), "global"), c.text("env"), c.text("placeholder"), c.list("host"), string(value)})
		fmt.Println("Saved custom secret placeholder", c.text("placeholder"))
		return nil
	})
}

// listSecrets shows each value, as sbx may show a part of one.
func listSecrets(c call) error {
	s, err := load()
	if err = errors.Join(err, c.needs("json")); err != nil {
		return err
	}
	picked := slices.DeleteFunc(s.Secrets, func(held secret) bool { return (c.has("sandbox") || c.has("global")) && !c.picks(held) })
	return show(map[string][]secret{"secrets": {}, "custom_secrets": append([]secret{}, picked...)})
}

func removeSecret(c call) error {
	return change(func(s *state) error {
		if !slices.ContainsFunc(s.Secrets, c.picks) {
			return errors.New("no such secret")
		}
		s.Secrets = slices.DeleteFunc(s.Secrets, c.picks)
		return errors.Join(c.needs("force"), c.needs("placeholder"))
	})
}
