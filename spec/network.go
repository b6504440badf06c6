package spec

import "acq/kits/netrule"

// Tier is a built-in network tier.
type Tier string

// The built-in tiers.
const (
	Strict   Tier = "strict"
	Balanced Tier = "balanced"
	Open     Tier = "open"
)

// Network says what a guest may reach. All else is denied.
type Network struct {
	// Tier is the built-in tier that the sandbox uses, directly or through custom tiers.
	Tier Tier `json:"tier"`
	// Baseline is that tier's host list, as the lockfile pins it.
	Baseline []netrule.Rule `json:"baseline,omitempty"`
	// Allow holds every other rule once, sorted.
	Allow []Allowed `json:"allow,omitempty"`
}

// Allowed is a rule and the reason it is there.
type Allowed struct {
	Rule netrule.Rule `json:"rule"`
	// Private lets the rule reach addresses that are not public.
	Private bool `json:"private,omitempty"`
	// From is "allow", "allow_private", "tier.NAME", "kit.NAME" or "secret.NAME".
	From string `json:"from"`
}
