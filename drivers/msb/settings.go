//go:build linux || darwin

package msb

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"acq/drivers"
	"acq/drivers/gateway/policy"
	"acq/drivers/msb/guest"
	"acq/drivers/shares"
	"acq/drivers/supervisor"
	"acq/kits"
	"acq/kits/netrule"
	"acq/spec"
)

// Sizes for what the file leaves open. Disks are sparse files.
const (
	defaultCPUs             = 2
	defaultMemory kits.Size = 4 << 30
	defaultVolume kits.Size = 32 << 30
	rootDisk                = "64G"
	// smallestVolume is the least that msb can format.
	smallestVolume kits.Size = 256 << 20
)

// settings is a configuration in msb's terms.
type settings struct {
	hostname  string
	cpus      int
	memoryMiB int64
	mounts    []mount
	rules     []string
	// privateAnswers lets allowed names resolve to private addresses.
	privateAnswers bool
	// secrets has the hosts of each variable that is set, and secretPorts the ports to intercept.
	secrets     map[string]string
	secretPorts []uint16
}

// A mount shows a host folder or a named disk, or else is a tmpfs.
type mount struct {
	source, target string
	readOnly, disk bool
	size           kits.Size
}

func mebibytes(size kits.Size) int64 { return int64(size+1<<20-1) >> 20 }

func settingsOf(config drivers.Config) settings {
	m := config.Machine
	s := settings{
		hostname: strings.ReplaceAll(config.Owner.Sandbox[:min(len(config.Owner.Sandbox), 63)], "_", "-"),
		cpus:     cmp.Or(m.CPUs, min(defaultCPUs, runtime.NumCPU())), memoryMiB: mebibytes(cmp.Or(m.Memory, defaultMemory)),
		secrets: map[string]string{}, secretPorts: []uint16{netrule.DefaultPort},
	}
	s.rules, s.privateAnswers = rulesOf(m.Network, config.Tunnel)
	for _, folder := range shares.Folders(m.Workspaces) {
		s.mounts = append(s.mounts, mount{source: folder.Source, target: folder.Path, readOnly: folder.ReadOnly})
	}
	disk := func(key, target string, size kits.Size) mount {
		return mount{source: diskName(config.Owner.Storage, key), target: target, disk: true, size: max(cmp.Or(size, defaultVolume), smallestVolume)}
	}
	for _, volume := range m.Volumes {
		if volume.Tmpfs {
			s.mounts = append(s.mounts, mount{target: volume.Path, size: volume.Size})
		} else {
			s.mounts = append(s.mounts, disk(shares.StorageKey(volume.Path), volume.Path, volume.Size))
		}
	}
	for _, folder := range shares.PrivateFolders(config) {
		s.mounts = append(s.mounts, disk(folder.Key, folder.Path(), 0))
	}
	for _, secret := range m.Secrets {
		var hosts []string
		for _, rule := range secret.Hosts {
			hosts, s.secretPorts = append(hosts, rule.Target()), append(s.secretPorts, rule.Port())
		}
		if _, set := config.Secrets[secret.Name]; set {
			s.secrets[secret.Env] = joinSet(hosts)
		}
	}
	s.secretPorts = slices.Compact(slices.Sorted(slices.Values(s.secretPorts)))
	return s
}

// rulesOf lists msb's rules, of which the first that matches decides.
// Only the open tier has a rule for DNS: with one, every name would resolve.
func rulesOf(network spec.Network, tunnel bool) (rules []string, privateAnswers bool) {
	var private, names, public []string
	all := slices.Clone(network.Allow)
	for _, rule := range network.Baseline {
		all = append(all, spec.Allowed{Rule: rule})
	}
	for _, allowed := range all {
		privateAnswers = privateAnswers || allowed.Private
		token := func(target string) string { return fmt.Sprintf("allow@%s:tcp:%d", target, allowed.Rule.Port()) }
		addresses, isAddress := allowed.Rule.Addresses()
		target := addresses.String()
		if addresses.Addr().Is6() {
			target = "[" + target + "]"
		}
		domain, wildcard := strings.CutPrefix(allowed.Rule.Target(), "*.")
		switch {
		case wildcard:
			names = append(names, token("suffix="+domain))
		case !isAddress:
			names = append(names, token("domain="+domain))
		case allowed.Private, tunnel && addresses.Bits() >= 10 && policy.IsTunnel(addresses.Addr()):
			private = append(private, token(target))
		default:
			public = append(public, token(target))
		}
	}
	if network.Tier == spec.Open {
		names, public = append(names, "allow@host:udp:53", "allow@host:tcp:53"), append(public, "allow@public:tcp")
	}
	// msb's address for the host itself is denied after the names, since such a rule also covers DNS.
	notPublic := []string{
		"deny@host", "deny@private", "deny@loopback", "deny@link-local", "deny@multicast",
		"deny@0.0.0.0/8", "deny@192.0.0.0/24", "deny@198.18.0.0/15", "deny@240.0.0.0/4",
	}
	return slices.Concat(sortedSet(private), []string{"deny@meta"}, sortedSet(names), notPublic, sortedSet(public)), privateAnswers || tunnel
}

func (m mount) flags() []string {
	const owner = "uid=1000,gid=1000,stat-virt=relaxed" // Under the strict kind, a guest's link is a plain file on the host.
	switch {
	case m.disk:
		return []string{"--mount-named", fmt.Sprintf("%s:%s:kind=disk,size=%dM", m.source, m.target, mebibytes(m.size))}
	case m.source == "" && m.size == 0:
		return []string{"--tmpfs", m.target}
	case m.source == "":
		return []string{"--tmpfs", fmt.Sprintf("%s:%dM", m.target, mebibytes(m.size))}
	case m.readOnly:
		return []string{"--mount-dir", fmt.Sprintf("%s:%s:ro,%s", m.source, m.target, owner)}
	}
	// Without a quota, a guest could add only 4 GiB.
	return []string{"--mount-dir", fmt.Sprintf("%s:%s:%s,host-perms=mirror,quota=1000000G", m.source, m.target, owner)}
}

func (s settings) sizeFlags() []string {
	// msb raises its maxima by itself and never lowers them, so one impossible size would stay for good.
	cpus, memory := strconv.Itoa(s.cpus), fmt.Sprintf("%dM", s.memoryMiB)
	return []string{"--cpus", cpus, "--max-cpus", cpus, "--memory", memory, "--max-memory", memory}
}

// secretFlags lets a placeholder pass to other hosts as it is, which 0.6 is told once for all secrets.
// An agent that has printed its environment sends the placeholder to its model ever after.
func (s settings) secretFlags(version Version, variables []string) (flags []string) {
	var options string
	if version.atLeast("0.7.0") {
		options = ":passthrough=*"
	}
	for _, variable := range variables {
		flags = append(flags, "--secret", variable+options+"@"+s.secrets[variable])
	}
	return flags
}

// createFlags always turns interception on, since a secret that is added later does not.
func (s settings) createFlags(version Version, dir supervisor.Dir) []string {
	flags := slices.Concat(s.sizeFlags(), s.secretFlags(version, slices.Sorted(maps.Keys(s.secrets))), []string{
		"--hostname", s.hostname, "--tls-intercept", "--trust-host-cas",
		"--net-default-egress", "deny", "--net-rule", strings.Join(s.rules, ","),
	})
	for _, port := range s.secretPorts {
		flags = append(flags, "--tls-intercept-port", strconv.Itoa(int(port)))
	}
	if s.privateAnswers {
		flags = append(flags, "--no-dns-rebind-protection")
	}
	if !version.atLeast("0.7.0") {
		flags = append(flags, "--on-secret-violation", "passthrough")
	}
	if version.atLeast("0.7.3") {
		flags = append(flags, "--net-strict=false") // It would block TLS on the ports that are not intercepted.
	}
	for _, m := range s.mounts {
		flags = append(flags, m.flags()...)
	}
	// Routes are fixed for life, so every instance gets them all, and forwards come and go on them.
	for route := range guest.Routes {
		flags = append(flags, "--vsock", fmt.Sprintf("%s:%d/stream", routeSocket(dir, route), guest.RoutePort(route)))
	}
	return flags
}

func routeSocket(dir supervisor.Dir, route int) string { return dir.File(fmt.Sprint("route", route)) }

// secretValues returns NAME=VALUE for each secret whose value is given. msb reads them from its environment.
func secretValues(config drivers.Config) (variables, values []string) {
	for _, secret := range config.Machine.Secrets {
		if value := config.Secrets[secret.Name].Reveal(); value != "" {
			variables, values = append(variables, secret.Env), append(values, secret.Env+"="+value)
		}
	}
	return variables, values
}
