package settings

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"acq/kits"
	"acq/kits/catalog"
	"acq/spec"
	"acq/state/record"
)

// Shape gives a sandbox that is made from flags what the variables say; one that is not set changes nothing.
// config.yaml's kits count only for a new sandbox, and until its default kits are decided. hasKey says that a usai secret is stored.
func (s *Settings) Shape(flags *record.Flags, isNew, hasKey bool) error {
	flags.Image = cmp.Or(s.env["ACQ_IMAGE"], flags.Image)
	flags.Clone = flags.Clone || isOn(s.env["ACQ_CLONE"])
	return errors.Join(s.refuseRetired(), s.shapeSizes(flags), s.shapeTier(flags), s.shapeSockets(flags), s.shapeKits(flags, isNew, hasKey))
}

// Image is the one that outranks --image, or "".
func (s *Settings) Image() string { return s.env["ACQ_MSB_IMAGE"] }

// OffersSSHAgent reports whether the user's environment names an ssh-agent.
func (s *Settings) OffersSSHAgent() bool { return s.env["SSH_AUTH_SOCK"] != "" }

func (s *Settings) shapeSizes(flags *record.Flags) (err error) {
	if text, set := s.env["ACQ_MSB_CPUS"]; set {
		if flags.CPUs, err = ParseCPUs(text); err != nil {
			return fmt.Errorf("ACQ_MSB_CPUS: %w", err)
		}
	}
	if text, set := s.env["ACQ_MSB_MEMORY"]; set {
		if flags.Memory, err = ParseMemory(text); err != nil {
			return fmt.Errorf("ACQ_MSB_MEMORY: %w", err)
		}
	}
	return nil
}

// ParseCPUs reads a number of processors. "" and 0 leave it to the driver.
func ParseCPUs(text string) (int, error) {
	count, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 12)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number of processors", text)
	}
	return int(count), nil
}

// ParseMemory reads a size, in which a bare number is MiB, as it is to msb. "" leaves it to the driver.
func ParseMemory(text string) (kits.Size, error) {
	if text == "" {
		return 0, nil
	}
	if strings.Trim(text, "0123456789") == "" {
		text += "M"
	}
	return kits.ParseSize(text)
}

func (s *Settings) shapeTier(flags *record.Flags) error {
	tier := spec.Tier(strings.ToLower(s.env["ACQ_NETWORK_TIER"]))
	if egress, set := s.env["ACQ_MSB_BALANCED_EGRESS"]; set && tier == "" {
		tier = map[bool]spec.Tier{true: spec.Balanced, false: spec.Strict}[isOn(egress)]
	}
	switch {
	case tier == "":
	case !slices.Contains(spec.Tiers(), tier):
		return fmt.Errorf("ACQ_NETWORK_TIER is %q; set it to strict, balanced or open", tier)
	case tier == spec.Open && s.env["ACQ_NETWORK_TIER_CONFIRM_OPEN"] != "1":
		return errors.New("ACQ_NETWORK_TIER=open lets the sandbox reach every public address; set ACQ_NETWORK_TIER_CONFIRM_OPEN=1 too, if you mean that")
	default:
		flags.Tier = tier
	}
	return nil
}

func (s *Settings) shapeSockets(flags *record.Flags) error {
	value, set := s.env["ACQ_FORWARD_HOST_SOCKETS"]
	if set {
		flags.Sockets = nil
	}
	for entry := range strings.SplitSeq(value, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		colon := max(strings.LastIndexByte(entry, ':'), 0)
		host, port := entry[:colon], strings.TrimSuffix(entry[colon+1:], "/stream")
		number, err := strconv.ParseUint(port, 10, 32)
		switch {
		case strings.HasSuffix(port, "/dgram"):
			return errors.New("ACQ_FORWARD_HOST_SOCKETS: acq forwards no datagrams; have the service listen on a stream socket, and name that")
		case err != nil || !filepath.IsAbs(host):
			return fmt.Errorf("ACQ_FORWARD_HOST_SOCKETS: %q is not /ABSOLUTE/PATH:PORT", entry)
		}
		flags.Sockets = append(flags.Sockets, spec.Socket{Host: host, Guest: fmt.Sprintf("%s/.acq/forward-%d.sock", kits.AgentHome, number)})
	}
	return nil
}

func (s *Settings) shapeKits(flags *record.Flags, isNew, hasKey bool) (err error) {
	if _, set := s.env["ACQ_EXTRA_KITS"]; set || isNew {
		if flags.ExtraKits, err = s.ExtraKits(); err != nil {
			return err
		}
	}
	if _, set := s.env["ACQ_PROVIDER_KITS"]; !set && flags.DefaultKits != nil {
		return nil
	}
	providers, chosen, err := s.ProviderKits()
	if flags.DefaultKits == nil && (hasKey || len(providers) > 0) {
		flags.DefaultKits = new(true)
	}
	if flags.ProviderKits = providers; !chosen && hasKey {
		flags.ProviderKits = []string{catalog.Prefix + catalog.Provider}
	}
	return err
}
