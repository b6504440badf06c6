package spec

import (
	"fmt"
	"slices"
	"strings"

	"acq/kits"
	"acq/kits/netrule"
)

func builtinSecrets() []Secret {
	return []Secret{
		{Name: "anthropic", Env: "ANTHROPIC_API_KEY", Hosts: []netrule.Rule{"api.anthropic.com:443"}},
		{Name: "copilot", Env: "COPILOT_GITHUB_TOKEN", Hosts: []netrule.Rule{"*.githubcopilot.com:443", "api.github.com:443"}},
		{Name: "gemini", Env: "GEMINI_API_KEY", Hosts: []netrule.Rule{"generativelanguage.googleapis.com:443"}},
		{Name: "github", Env: "GITHUB_TOKEN", Hosts: []netrule.Rule{"api.github.com:443", "codeload.github.com:443", "github.com:443"}},
		{Name: "gitlab", Env: "GITLAB_TOKEN", Hosts: []netrule.Rule{"gitlab.com:443"}},
		{Name: "openai", Env: "OPENAI_API_KEY", Hosts: []netrule.Rule{"api.openai.com:443"}},
		{Name: "opencode", Env: "OPENCODE_API_KEY", Hosts: []netrule.Rule{"opencode.ai:443"}},
		{Name: "usai", Env: "USAI_API_KEY", Hosts: []netrule.Rule{"api.gsa.usai.gov:443"}},
	}
}

// BuiltinSecret returns the variable and hosts of a service that acq knows.
func BuiltinSecret(name string) (Secret, bool) {
	for _, secret := range builtinSecrets() {
		if secret.Name == name {
			return secret, true
		}
	}
	return Secret{}, false
}

// BuiltinSecretNames lists the services that acq knows, sorted.
func BuiltinSecretNames() []string {
	var names []string
	for _, secret := range builtinSecrets() {
		names = append(names, secret.Name)
	}
	return names
}

// CheckSecretEnv refuses a variable that cannot hold a secret's placeholder,
// because the guest's shell, loader, TLS clients or acq itself depend on its value.
func CheckSecretEnv(name string) error {
	if err := kits.CheckEnvName(name); err != nil {
		return err
	}
	reserved := []string{
		"PATH", "HOME", "USER", "LOGNAME", "SHELL", "PWD", "TERM", "TMPDIR", "LANG", "IFS", "ENV", "BASH_ENV",
		"SSH_AUTH_SOCK", "NODE_OPTIONS", "PYTHONPATH", "PYTHONHOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
		"AWS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO", "DENO_CERT", "NPM_CONFIG_CAFILE",
	}
	prefixes := []string{"ACQ_", "MSB_", "LD_", "DYLD_", "LC_", "GIT_SSL_", "GIT_CONFIG"}
	// Some tools read these in either case.
	upper := strings.ToUpper(name)
	if slices.Contains(reserved, upper) || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(upper, p) }) {
		return fmt.Errorf("%s is reserved, since the sandbox depends on its value; choose a name such as SERVICE_TOKEN", name)
	}
	return nil
}
