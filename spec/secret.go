package spec

import (
	"fmt"
	"io"

	"acq/kits/netrule"
)

// A Secret binds a stored value to a guest variable and to the hosts that may receive it.
type Secret struct {
	Name     string         `json:"name"`
	Env      string         `json:"env"`
	Hosts    []netrule.Rule `json:"hosts"`
	Optional bool           `json:"optional,omitempty"`
}

// SecretValue is a secret's real value. No formatter or encoder can print it:
// it holds a closure, because fmt skips the methods of unexported fields.
type SecretValue struct{ reveal func() string }

// NewSecretValue wraps a value.
func NewSecretValue(value string) SecretValue {
	return SecretValue{func() string { return value }}
}

// Reveal returns the real value, or "" for the zero SecretValue.
func (v SecretValue) Reveal() string {
	if v.reveal == nil {
		return ""
	}
	return v.reveal()
}

// Format implements [fmt.Formatter].
func (SecretValue) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "(secret)") }
