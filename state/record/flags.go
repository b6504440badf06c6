package record

// Flags is what declares a sandbox that has no block in a file.
type Flags struct {
	// Pins is its lockfile.
	Pins []byte `json:"pins,omitempty"`
}
