//go:build linux || darwin

package supervisor

import (
	"cmp"
	"maps"

	"acq/drivers/gateway"
	"acq/drivers/gateway/policy"
	"acq/spec"
)

// Gate returns a [Supervisor.Configure] for a guest behind acq's gateway.
// setEnv gets the variables that every later command is to see: base, and those that follow from the settings.
func Gate(gate *gateway.Gateway, base map[string]string, setEnv func(map[string]string) error) func(Settings) error {
	var held map[string]string
	return func(settings Settings) error {
		rules := gateway.Policy{Network: settings.Machine.Network, Tunnel: settings.Tunnel}
		env := maps.Clone(base)
		for _, secret := range settings.Machine.Secrets {
			if value, set := settings.Secrets[secret.Name]; set {
				value = cmp.Or(value, held[secret.Name])
				settings.Secrets[secret.Name] = value
				rules.Secrets = append(rules.Secrets, gateway.Secret{Secret: secret, Value: spec.NewSecretValue(value)})
				env[secret.Env] = policy.Placeholder(secret.Name)
			}
		}
		if settings.Machine.SSHAgent {
			env["SSH_AUTH_SOCK"] = GuestAgentSocket
		}
		held = settings.Secrets
		gate.SetPolicy(rules)
		return setEnv(env)
	}
}
