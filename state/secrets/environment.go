package secrets

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"sync"

	"acq/spec"
)

const variablePrefix = "ACQ_SECRET_"

// Variable names the host variable that supplies a secret without storing it.
func Variable(name string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func variables(environ []string) map[string]string {
	env := make(map[string]string, len(environ))
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

// supplied is a secret from the environment.
type supplied struct {
	entry Entry
	value spec.SecretValue
}

// suppliedBy maps variables to their secrets. A blank one counts as unset, as CI systems pass a secret that they withhold.
func suppliedBy(env map[string]string, stateDir string) map[string]func() (supplied, error) {
	all := map[string]func() (supplied, error){}
	for variable, text := range env {
		name, ok := strings.CutPrefix(variable, variablePrefix)
		if !ok || CheckName(name) != nil || Variable(name) != variable || strings.TrimSpace(text) == "" {
			continue
		}
		all[variable] = sync.OnceValues(func() (supplied, error) {
			value, err := ParseValue([]byte(text))
			if err != nil {
				return supplied{}, fmt.Errorf("%s: %w", variable, err)
			}
			// Every process must reach the same revision with nothing stored, so it is a digest: salted, stretched and cut short.
			digest, err := pbkdf2.Key(sha256.New, value.Reveal(), []byte(variable+"\x00"+stateDir), 4096, 6)
			return supplied{Entry{Name: strings.ToLower(name), Revision: hex.EncodeToString(digest), Source: Environment}, value}, err
		})
	}
	return all
}

// A Candidate is a built-in service's token, found in its usual variable.
type Candidate struct {
	Name, Variable string
	Value          spec.SecretValue
}

// Importable lists the usable tokens in environ, one for each service, sorted by name.
func Importable(environ []string) []Candidate {
	env := variables(environ)
	aliases := map[string][]string{"github": {"GH_TOKEN"}}
	var found []Candidate
	for _, name := range spec.BuiltinSecretNames() {
		builtin, _ := spec.BuiltinSecret(name)
		for _, variable := range append([]string{builtin.Env}, aliases[name]...) {
			if value, err := ParseValue([]byte(env[variable])); err == nil {
				found = append(found, Candidate{name, variable, value})
				break
			}
		}
	}
	return found
}
