package plan

import (
	"acq/drivers"
	"acq/spec"
)

// checkProviders refuses a provider kit that would send its key elsewhere than the secret may go.
// The secret's hosts decide in any case; this makes the attempt an error, and not a rejected placeholder.
func (p *planner) checkProviders() {
	for _, provider := range p.Wanted.Setup.Providers() {
		for _, secret := range p.Wanted.Machine.Secrets {
			if err := secret.Admits(provider); err != nil && (secret.Name == provider.ID || secret.Env == provider.KeyEnv) {
				p.problem("%v; if you trust its kit, change the secret's variable or hosts", err)
			}
		}
	}
}

func (p *planner) noteMissingKeys() {
	for _, provider := range p.Wanted.Setup.Providers() {
		if key, _ := p.Wanted.Machine.KeyOf(provider); p.Wanted.Secrets.Revisions[key.Name] == "" {
			p.note("the provider %s has no key: %s", provider.ID, spec.KeyAdvice(provider))
		}
	}
}

// compareServedFolders finds an imported instance that mounts the folder of a former record.
func (p *planner) compareServedFolders() {
	old, _ := p.instance.Machine.Served()
	if wanted, _ := p.Wanted.Machine.Served(); old.Folder != "" && wanted.Folder != "" && old.Folder != wanted.Folder && p.Goal == Converge {
		p.change(Change{Path: string(drivers.FieldServed), Detail: "their folder on the host has moved", Cause: Drift, Effect: p.Capabilities.Effect(drivers.FieldServed)})
	}
}
