package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"acq/state/record"
)

func open(t *testing.T, config string, environ ...string) *Settings {
	s := Open(environ, t.TempDir())
	if err := os.WriteFile(s.Path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

// describe gives all that the settings say, or why they cannot.
func describe(s *Settings) string {
	var flags record.Flags
	err := s.Shape(&flags, true, false)
	defaults := flags.DefaultKits != nil
	flags.DefaultKits = nil
	all := fmt.Sprintf("%+v default-kits:%t image:%s %+v %v", flags, defaults, s.Image(), s.Bash("/state", "/data"), err)
	return all + fmt.Sprintf(" no-prompt:%t no-progress:%t no-refeed:%t no-keyring:%t check:%t", s.NoPrompt(), s.NoProgress(), s.NoRefeed(), s.NoKeyring(), s.UpdateCheck()) +
		fmt.Sprintln(s.Backend()) + fmt.Sprintln(s.KitSources()) + fmt.Sprintln(s.ProviderBindings()) + "scope:" + fmt.Sprintln(s.ScopeGitHubToken())
}

func expect(t *testing.T, given, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || strings.Contains(describe(Open(nil, "/nowhere")), want) {
		t.Errorf("%q: want %q, and only then, in\n%s", given, want, got)
	}
}

// The bash tool's variables, but for ACQ_DEBUG, which is acq's own too, and the two that skip checks which acq does not make.
func TestEveryVariableWorksOrNamesItsReplacement(t *testing.T) {
	for given, want := range map[string]string{
		"BACKEND=sbx": "sbx <nil>", "IMAGE=i": "Image:i", "CLONE=1": "Clone:true", "NO_PROMPT=1": "no-prompt:true", "NO_PROGRESS=1": "no-progress:true",
		"UPDATE_CHECK=0": "check:false", "ACTIVATE_PROJECT_ENV=1": "direnv exec", "EXEC_READY_TIMEOUT=9": "acq logs",
		"OPENCODE_POSTINSTALL_TIMEOUT=9": "acq logs", "IMPL=python": "only implementation",

		"EXTRA_KITS=paseo\n catalog:openchamber": "ExtraKits:[catalog:paseo catalog:openchamber]", "EXTRA_KIT_SOURCES=h/": "acq kit-source add",
		"KIT_SOURCES=h/o/r@v1|d": "{h/o/r v1 d}", "PROVIDER_KITS=usai-provider@agentic-coding-patterns": "ProviderKits:[catalog:usai-provider]",
		"PROVIDER_CREDENTIAL_BINDINGS=acme=KEY@a.example": "{acme KEY [a.example:443]}", "PROVIDER_INPUT_PYTHON=/p": "ACQ_DATA_DIR", "PROVIDER_INPUT_DATA_DIR=/p": "ACQ_DATA_DIR",

		"NETWORK_TIER=strict": "Tier:strict", "NETWORK_TIER=open": "ACQ_NETWORK_TIER_CONFIRM_OPEN=1", "NETWORK_TIER=open;NETWORK_TIER_CONFIRM_OPEN=1": "Tier:open",
		"FORWARD_HOST_SOCKETS=/a:b:7,/c:8/stream": "{Host:/a:b Guest:/home/agent/.acq/forward-7.sock} {Host:/c", "FORWARD_HOST_SOCKETS=/a:7/dgram": "stream socket",
		"FORWARD_HOST_SOCKETS=a:7": "/ABSOLUTE/PATH:PORT", "SSH_AGENT_VSOCK_PORT=1": "SSH_AUTH_SOCK",

		"MSB_IMAGE=i": "image:i", "MSB_PULL=always": "acq kit update", "MSB_MEMORY=2048": "Memory:2G", "MSB_CPUS=3": "CPUs:3", "MSB_CPUS=many": "not a number",
		"MSB_WORKSPACE=/w": "--workdir", "MSB_EXEC_READY_TIMEOUT=9": "acq logs", "MSB_COPY_SETTLE_TIMEOUT=9": "acq logs",
		"MSB_BALANCED_HOSTS_FILE=/f": "tier block", "MSB_BALANCED_EGRESS=": "Tier:strict", "MSB_BALANCED_EGRESS=on": "Tier:balanced",
		"MSB_DNS_NAMESERVER=x": "host's resolver", "MSB_DNS_REBIND_PROTECTION=0": "acq trust --tunnel", "MSB_NO_TLS_INTERCEPT=1": "acq's CA",
		"MSB_UPSTREAM_CA_CERT=/c": "trust store", "MSB_UPSTREAM_CA_AUTODETECT=0": "trust store", "MSB_UPSTREAM_CA_FILE=/c": "trust store",
		"MSB_NO_UPSTREAM_CA=1": "trust store", "MSB_GITHUB_HOST=h": "--host HOST",
		"MSB_SSH_DIR=/d": "ACQ_DATA_DIR", "MSB_SSH_KEY=k": "ACQ_DATA_DIR", "MSB_SSH_KNOWN_HOSTS=/k": "ACQ_DATA_DIR", "MSB_SSH_USER=me": "--user",
		"MSB_SSH_AGENT_VSOCK_PORT=1": "SSH_AUTH_SOCK", "MSB_SSH_AGENT_GUEST_SOCK=/s": "SSH_AUTH_SOCK",

		"STATE_DIR=/s": "Provenance:/state/provenance Clones:/s/clones", "PROVENANCE_DIR=/p": "Provenance:/p ", "MSB_CLONES_DIR=/c": "Clones:/c ",
		"MSB_PORTS_DIR=/p": "ACQ_DATA_DIR", "MSB_STARTUP_STAGE_DIR=/p": "ACQ_DATA_DIR", "MSB_KIT_CACHE=/c": "ACQ_CACHE_DIR", "SBX_KIT_CACHE=/c": "ACQ_CACHE_DIR",
		"SECRET_FILE_DIR=/f/secrets": "Secrets:/f/secrets Bindings:/f/secret-meta", "SECRET_META_DIR=/m": "Bindings:/m ", "SECRET_INDEX_FILE=/i": "Index:/i}",
		"SECRET_FORCE_FILE=1": "no-keyring:true", "SECRET_NO_LIVE_REFEED=1": "no-refeed:true", "SECRET_STORE_DIR=/s": "Secrets:/s Bindings:/s/meta Index:/s/index",

		"MSB_ENSURE_OCI=1": "oci-engine", "MSB_PODMAN_PKGS=p": "oci-engine", "MSB_SHORT_NAME_MODE=m": "oci-engine", "MSB_OPENCODE_PKG=p": "--image", "MSB_NPM_HOSTS=h": "--kit",
	} {
		expect(t, given, filepath.ToSlash(describe(open(t, "", strings.Split("ACQ_"+strings.ReplaceAll(given, ";", ";ACQ_"), ";")...))), want)
	}
	met := open(t, "", "ACQ_MSB_PULL=if-missing", "ACQ_ACTIVATE_PROJECT_ENV=0", "ACQ_MSB_SKIP_PREREQ_CHECK=1", "ACQ_SKIP_MSB_DOCTOR=1", "ACQ_MSB_CPUS=")
	if got := describe(met); got != describe(open(t, "")) {
		t.Errorf("what acq does anyway was not accepted: %s", got)
	}
}

func TestEveryKeyIsRead(t *testing.T) {
	for given, want := range map[string]string{
		"backend: msb\nbackend: sbx":                               "sbx <nil>",
		"\ufeff---\r\n  backend : 'sbx' # mine\r\n":                "sbx <nil>",
		"extra_kits: paseo openchamber":                            "ExtraKits:[catalog:paseo catalog:openchamber]",
		"extra_kits:\n- paseo\n- openchamber":                      "ExtraKits:[catalog:paseo catalog:openchamber]",
		"scope_github_token: Yes":                                  "scope:true <nil>",
		"provider_kit: agentic-coding-patterns/usai-provider":      "default-kits:true",
		"provider_kit: kits/a\nkit_sources: h/o/kits@v1|d":         "ProviderKits:[git+https://h/o/kits.git#ref=v1&dir=d/a]",
		"provider_kit: git+https://h/r.git#ref=v1&dir=a":           "ProviderKits:[git+https://h/r.git#ref=v1&dir=a]",
		"provider_credential_bindings: usai=USAI_API_KEY@a.b":      "{usai USAI_API_KEY [a.b:443]}",
		"provider_credential_bindings: acme=GITHUB_TOKEN@a.b":      "built-in service's",
		"provider_kit: kits/a\nkit_sources: h/a/kits@1 h/b/kits@1": "several kit sources",
		"extra_kits: .":          "is no folder",
		"backend:sbx":            "space after the colon",
		"Backend: sbx":           `did you mean "backend"`,
		"extra-kits: paseo":      `did you mean "extra_kits"`,
		"backend: {name: sbx}":   "line 1: backend",
		"a: b\n---\nbackend: sb": "second YAML document",
	} {
		expect(t, given, describe(open(t, given)), want)
	}
	if got := describe(open(t, "extra_kits: paseo\nprovider_kit: paseo\nkit_sources: none", "ACQ_EXTRA_KITS=", "ACQ_PROVIDER_KITS=")); got != describe(open(t, "")) {
		t.Errorf("an empty variable did not replace its key: %s", got)
	}
}

func TestAnEditKeepsTheRest(t *testing.T) {
	for before, want := range map[string]string{
		"":                              "backend: msb\n",
		"# Only a note":                 "# Only a note\nbackend: msb\n",
		"  a: b\n...\n":                 "  a: b\n  backend: msb\n...\n",
		"{backend: sbx, theme: {a: b}}": "",
		"\ufeffbackend: a\r\n\r\n# Why\r\nbackend: 'b' # mine\r\ntheme:\r\n  - x\r\n": "\ufeff\r\n# Why\r\nbackend: msb # mine\r\ntheme:\r\n  - x\r\n",
		"backend:\n  - sbx\n\n# Next\ntheme: |\n  backend: text\n":                    "backend: msb\n\n# Next\ntheme: |\n  backend: text\n",
	} {
		s := open(t, before)
		err := s.Set(Backend, "msb")
		got, _ := os.ReadFile(s.Path)
		if want == "" && (err == nil || string(got) != before) || want != "" && (err != nil || string(got) != want) {
			t.Errorf("%q became %q (%v), want %q", before, got, err, want)
		}
	}
}
