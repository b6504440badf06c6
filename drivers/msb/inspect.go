//go:build linux || darwin

package msb

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"acq/drivers"
	"acq/drivers/clitool"
)

// An inspection is what `msb inspect` says. It leaves out secrets' values, which another tool may have stored.
type inspection struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	// CreatedAt is the instance's identity: msb has no other.
	CreatedAt string   `json:"created_at"`
	Config    document `json:"config"`
}

type document struct {
	Image struct {
		OCI struct {
			Reference string
			RootDisk  struct{ Kind string } `json:"root_disk"`
		}
	} `json:"image"`
	ManifestDigest string `json:"manifest_digest"`
	Resources      struct {
		CPUs      int   `json:"cpus"`
		MemoryMiB int64 `json:"memory_mib"`
	} `json:"resources"`
	Mounts []struct {
		Type, Guest, Host, Name string
		Options                 struct{ ReadOnly bool }
	} `json:"mounts"`
	Network struct {
		Ports []json.RawMessage `json:"ports"`
		DNS   struct {
			RebindProtection bool `json:"rebind_protection"`
		} `json:"dns"`
		TLS    struct{ Enabled bool } `json:"tls"`
		Policy struct {
			DefaultEgress string       `json:"default_egress"`
			Rules         []storedRule `json:"rules"`
		} `json:"policy"`
		Secrets struct {
			Secrets []struct {
				Variable string            `json:"env_var"`
				Hosts    []json.RawMessage `json:"allowed_hosts"`
			} `json:"secrets"`
		} `json:"secrets"`
	} `json:"network"`
}

type storedRule struct {
	Action      string
	Destination json.RawMessage
	Protocols   []string
	Ports       []struct{ Start, End uint16 }
}

// findJSON finds the first object that is whole among any notices. One that is cut off is not found.
func findJSON[T any](output []byte, whole func(T) bool) (none T, found bool) {
	for rest := output; ; rest = rest[1:] {
		start := bytes.IndexByte(rest, '{')
		if start < 0 {
			return none, false
		}
		var object T
		if rest = rest[start:]; json.NewDecoder(bytes.NewReader(rest)).Decode(&object) == nil && whole(object) {
			return object, true
		}
	}
}

func parseInspection(output []byte, name string) (inspection, error) {
	found, whole := findJSON(output, func(i inspection) bool { return i.Name == name && i.CreatedAt != "" })
	if !whole {
		return found, errors.New("`msb inspect` printed no whole answer")
	}
	return found, nil
}

// inspect waits for an instance that is between two states, as after an apply that was killed.
func (t tool) inspect(ctx context.Context, ref drivers.Ref) (inspection, drivers.Status, error) {
	for deadline := time.Now().Add(clitool.CallTimeout); ; time.Sleep(200 * time.Millisecond) {
		output, err := t.Ask(ctx, "inspect", ref.Name, "--format", "json")
		if clitool.Says(err, "sandbox not found: "+ref.Name) {
			return inspection{}, drivers.Absent, nil
		}
		var found inspection
		if err == nil {
			found, err = parseInspection(output, ref.Name)
		}
		switch {
		case err != nil:
			return found, drivers.Unknown, err
		case ref.Identity != "" && found.CreatedAt != ref.Identity:
			return found, drivers.Foreign, nil
		case found.Status == "Running":
			return found, drivers.Running, nil
		case slices.Contains([]string{"Created", "Stopped", "Crashed"}, found.Status):
			return found, drivers.Stopped, nil
		case !slices.Contains([]string{"Starting", "Draining"}, found.Status) || time.Now().After(deadline):
			return found, drivers.Unknown, fmt.Errorf("msb says that %s is %.40q", ref.Name, found.Status)
		}
	}
}

// only returns the value of an object with one key, as in {"exact": "example.org"}, or else a string's text.
func only(raw json.RawMessage) (key, value string) {
	var object map[string]string
	if json.Unmarshal(raw, &object) == nil {
		for key, value := range object {
			return key, value
		}
	}
	return "", strings.Trim(string(raw), `"`)
}

// token writes a stored rule as it was given on the command line.
func (r storedRule) token() string {
	kind, target := only(r.Destination)
	switch {
	case kind == "domain":
		target = "domain=" + target
	case kind == "domain_suffix":
		target = "suffix=" + target
	case kind == "cidr" && strings.Contains(target, ":"):
		target = "[" + target + "]"
	case kind == "group":
		target = strings.NewReplacer("metadata", "meta", "_", "-").Replace(target)
	}
	parts := []string{r.Action + "@" + target}
	if len(r.Protocols) > 0 {
		parts = append(parts, strings.Join(r.Protocols, ","))
	}
	for _, ports := range r.Ports {
		parts = append(parts, strings.TrimSuffix(fmt.Sprint(ports.Start, "-", ports.End), fmt.Sprint("-", ports.Start)))
	}
	return strings.Join(parts, ":")
}

// secrets returns each variable's hosts, as they were given on the command line.
func (d document) secrets() map[string]string {
	bindings := map[string]string{}
	for _, secret := range d.Network.Secrets.Secrets {
		var hosts []string
		for _, raw := range secret.Hosts {
			_, host := only(raw)
			hosts = append(hosts, host)
		}
		bindings[secret.Variable] = joinSet(hosts)
	}
	return bindings
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func joinSet(items []string) string { return strings.Join(sortedSet(items), ",") }

// fixedDifference names something that only a create sets and that is not as asked.
// An administrator's managed.json outranks msb's flags.
func (d document) fixedDifference(s settings) string {
	var rules []string
	for _, rule := range d.Network.Policy.Rules {
		rules = append(rules, rule.token())
	}
	switch network := d.Network; {
	case network.Policy.DefaultEgress != "deny", !slices.Equal(rules, s.rules):
		return fmt.Sprintf("network rules (%s by default, %s)", network.Policy.DefaultEgress, strings.Join(rules, " "))
	case network.DNS.RebindProtection == s.privateAnswers, !network.TLS.Enabled, len(network.Ports) > 0:
		return "network settings"
	}
	return d.mountDifference(s)
}

func (d document) mountDifference(s settings) string {
	var mounts, wanted []string
	for _, m := range d.Mounts {
		if m.Type != "Tmpfs" {
			mounts = append(mounts, fmt.Sprint(m.Host+m.Name, " ", m.Guest, " ", m.Options.ReadOnly))
		}
	}
	for _, m := range s.mounts {
		if m.source != "" {
			wanted = append(wanted, fmt.Sprint(m.source, " ", m.target, " ", m.readOnly))
		}
	}
	if joinSet(mounts) != joinSet(wanted) {
		return "mounts (" + joinSet(mounts) + ")"
	}
	return ""
}

// changeableDifference names something that `msb modify` sets and that is not as asked.
func (d document) changeableDifference(s settings) string {
	switch {
	case d.Resources.CPUs != s.cpus, d.Resources.MemoryMiB != s.memoryMiB:
		return "cpus or memory"
	case !maps.Equal(d.secrets(), s.secrets):
		return "secrets"
	}
	return ""
}
