package kits

// A Launch says how a sandbox's agent is started.
type Launch struct {
	// Agent is its name.
	Agent string `json:"agent"`
	// Argv is followed by the user's own arguments.
	Argv []string `json:"argv"`
}
