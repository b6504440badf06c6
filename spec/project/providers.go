package project

import (
	"slices"

	"acq/kits"
	"acq/spec"
	"acq/spec/diag"
)

// checkProviders holds each provider kit to the user's pin, or else to the built-in one.
// A sandbox's secret of the same name stands in for the latter, and is compared in the plan, once its stored hosts are known.
func (l *loader) checkProviders(i instance, sandbox spec.Sandbox) {
	givenBy := map[string]string{}
	for _, kit := range sandbox.Setup.Kits {
		p := kit.Provider
		if p == nil {
			continue
		}
		if earlier, taken := givenBy[p.ID]; taken {
			i.scope.Errorf(i.block.At, "Kits conflict", "kit.%s and kit.%s both describe the provider %s. List only one of them.", earlier, kit.Name, p.ID)
		}
		givenBy[p.ID] = kit.Name
		pin, pinned := spec.BuiltinSecret(p.ID)
		pinned = pinned && !slices.ContainsFunc(sandbox.Machine.Secrets, func(s spec.Secret) bool { return s.Name == p.ID })
		if l.options.ProviderPins != nil && l.review == nil {
			own, err := l.options.ProviderPins()
			i.scope.Fail(i.block.At, "Invalid provider pins", err)
			if at := slices.IndexFunc(own, func(s spec.Secret) bool { return s.Name == p.ID }); at >= 0 {
				pin, pinned = own[at], true
			}
		}
		if err := pin.Admits(*p); pinned && err != nil {
			i.scope.Errorf(i.block.At, "Provider differs from its pin", "In kit.%s: %s If you trust the kit, change the pin with `acq provider-credential set`.", kit.Name, diag.Sentence(err))
		}
	}
}

// checkServed keeps everything else out of the way of the folder that holds kits' read-only files.
func (i instance) checkServed(sandbox spec.Sandbox) {
	if len(sandbox.Setup.Served()) == 0 {
		return
	}
	var paths []string
	for _, workspace := range sandbox.Machine.Workspaces {
		paths = append(paths, workspace.Path)
	}
	for _, volume := range sandbox.Machine.Volumes {
		paths = append(paths, volume.Path)
	}
	for _, kit := range sandbox.Setup.Kits {
		for _, file := range kit.Files {
			if !file.Served {
				paths = append(paths, file.Path)
			}
		}
	}
	for _, path := range paths {
		if kits.Within(path, kits.ServedDir) || kits.Within(kits.ServedDir, path) {
			i.scope.Errorf(i.block.At, "Mounts conflict", "%s overlaps %s, which holds its kits' read-only files. Choose another path.", path, kits.ServedDir)
		}
	}
}
