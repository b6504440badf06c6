package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"acq/kits"
	"acq/kits/catalog"
	"acq/spec"
	"acq/spec/expr"
	"acq/spec/lockfile"
)

// signingKit is the kit that turns ssh_agent on by default.
const signingKit = catalog.Signing

const maxCPUs = 4096

func (l *loader) sandbox(i instance, pins pins) spec.Sandbox {
	get := func(name string) expr.Value { return i.scope.Get(i.block, name) }
	sandbox := spec.Sandbox{Name: i.name, Lifecycle: l.lifecycle(i)}
	machine := &sandbox.Machine

	sandbox.Driver, _ = expr.Parse(get("driver"), parseWord)
	isolation, _ := get("isolation").OneOf(string(spec.VM))
	sandbox.Isolation = spec.Isolation(isolation)
	machine.Image, _ = i.wantedImage()
	digest, hasEntry := pins.images[machine.Image]
	machine.ImageDigest = string(digest)
	cpus, _ := get("cpus").Int(1, maxCPUs)
	machine.CPUs, machine.Memory = int(cpus), readSize(get("memory"))
	machine.Workspaces, machine.HostPorts, machine.Sockets = l.workspaces(i), i.hostPorts(), l.sockets(i)

	listed := l.listedKits(i)
	merged := l.mergeKits(listed)
	i.scope.Fail(i.block.At, "Kits conflict", merged.err)
	own := l.readShared(i.scope, i.block)
	shared, shadowed := kits.Merge(merged.kits, own)
	sandbox.Setup = kits.Setup{Env: shared.Env, Kits: merged.kits}
	machine.Ports, machine.Volumes = shared.Ports, shared.Volumes
	agentNotes := l.addAgent(i, &sandbox.Setup, pins.agents)

	machine.Secrets = l.listedSecrets(i, own.Env)
	machine.Network = i.network(pins, listed, machine.Secrets)
	var set bool
	if machine.SSHAgent, set = get("ssh_agent").Bool(); !set {
		machine.SSHAgent = slices.ContainsFunc(listed, func(k *kit) bool { return k.Name == signingKit || k.ownName == signingKit })
	}
	// hybrid/v1 has no field for what a kit needs of its guest, so the published one is known by its name.
	machine.Containers = slices.ContainsFunc(listed, func(k *kit) bool { return k.ownName == catalog.Containers })
	i.checkMounts(*machine)
	i.checkServed(sandbox)
	l.checkProviders(i, sandbox)

	sandbox.Notes = slices.Concat(merged.notes, shadowed, agentNotes, networkNotes(machine.Network, listed))
	if hasEntry && digest == lockfile.Unpinned {
		sandbox.Notes = append(sandbox.Notes, unpinnedNote(machine.Image))
	}
	for _, secret := range machine.Secrets {
		if _, ok := sandbox.Setup.Env[secret.Env]; ok {
			delete(sandbox.Setup.Env, secret.Env)
			sandbox.Notes = append(sandbox.Notes, fmt.Sprintf("variable %s of a kit is shadowed by secret.%s", secret.Env, secret.Name))
		}
	}
	sandbox.Grants = machine.Grants(l.host.outside)
	for _, k := range listed {
		sandbox.Notes, sandbox.Grants = append(sandbox.Notes, k.notes...), append(sandbox.Grants, k.grants...)
	}
	return sandbox
}

func parseWord(text string) (string, error) {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) || text[0] == '-' {
		return "", fmt.Errorf("%q is not a name; write one word, or leave the argument out for the default", text)
	}
	return text, nil
}

func (l *loader) lifecycle(i instance) spec.Lifecycle {
	var lifecycle spec.Lifecycle
	if running, ok := i.scope.Get(i.block, "running").Bool(); running {
		lifecycle.Running = spec.Always
	} else if ok {
		lifecycle.Running = spec.Never
	}
	lifecycle.Keep = sortedSet(expr.ParseEach(i.scope.List(i.block, "keep"), kits.GuestPath))
	for _, block := range i.block.Of("lifecycle") {
		lifecycle.PreventDestroy, _ = i.scope.Get(block, "prevent_destroy").Bool()
	}
	return lifecycle
}

// listedKits keeps the first mention of each kit, since lists that are joined often repeat one.
func (l *loader) listedKits(i instance) []*kit {
	var listed []*kit
	seen := map[*kit]bool{}
	for _, item := range i.scope.List(i.block, "kits") {
		if k, ok := referred(item, "kit", l.kits); ok && !seen[k] {
			listed, seen[k] = append(listed, k), true
		}
	}
	return listed
}

func (l *loader) listedSecrets(i instance, env map[string]string) []spec.Secret {
	byEnv := map[string]spec.Secret{}
	for _, item := range i.scope.List(i.block, "secrets") {
		secret, ok := referred(item, "secret", l.secrets)
		if !ok || secret.Env == "" {
			continue
		}
		if earlier, ok := byEnv[secret.Env]; ok && earlier.Name != secret.Name {
			item.Errorf("secret.%s and secret.%s both set %s. Give one of them another env.", earlier.Name, secret.Name, secret.Env)
		} else if _, ok := env[secret.Env]; ok {
			item.Errorf("secret.%s sets %s, and so does the sandbox's env. Remove it from env, where its value would be committed.", secret.Name, secret.Env)
		}
		byEnv[secret.Env] = secret
	}
	return slices.SortedFunc(maps.Values(byEnv), func(a, b spec.Secret) int { return strings.Compare(a.Name, b.Name) })
}
