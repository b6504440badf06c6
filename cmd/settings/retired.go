package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A retirement is some of the bash tool's variables, without their prefix, and what takes their place.
type retirement struct {
	names string
	// met lists the values that ask for what acq does anyway.
	met     []string
	instead string
}

func retirements() []retirement {
	off, on := []string{"0", "false", "no", "off"}, []string{"1", "true", "yes", "on"}
	const inFile = ", in the sandbox.hcl that `acq init --from NAME` writes"
	return []retirement{
		{"ACTIVATE_PROJECT_ENV", off, "use `acq exec NAME -- direnv exec . COMMAND`, or env" + inFile},
		{"EXEC_READY_TIMEOUT MSB_EXEC_READY_TIMEOUT MSB_COPY_SETTLE_TIMEOUT OPENCODE_POSTINSTALL_TIMEOUT", nil, "acq waits for each step itself, and `acq logs NAME` shows a slow one"},
		{"IMPL", nil, "this program is the only implementation"},
		{"EXTRA_KIT_SOURCES", nil, "a kit that you name needs no trusted source, and `acq kit-source add` gives sources short names"},
		{"PROVIDER_INPUT_PYTHON PROVIDER_INPUT_DATA_DIR", nil, "acq reads provider kits itself, and keeps its data in ACQ_DATA_DIR"},
		{"SSH_AGENT_VSOCK_PORT MSB_SSH_AGENT_VSOCK_PORT MSB_SSH_AGENT_GUEST_SOCK", nil, "the guest's SSH_AUTH_SOCK names the forwarded agent"},
		{"MSB_PULL", []string{"if-missing"}, "images are pinned by digest and pulled when missing; `acq kit update NAME` moves the pins"},
		{"MSB_WORKSPACE", nil, "use `acq run --workdir DIR`, or name that folder first"},
		{"MSB_BALANCED_HOSTS_FILE", nil, "list the hosts in a tier block" + inFile},
		{"MSB_DNS_NAMESERVER", nil, "names go to the host's resolver, so set that"},
		{"MSB_DNS_REBIND_PROTECTION", on, "use `acq trust --tunnel`, or allow_private" + inFile},
		{"MSB_NO_TLS_INTERCEPT", off, "secrets need interception; acq's CA is trusted in the guest with no set-up"},
		{"MSB_UPSTREAM_CA_CERT MSB_UPSTREAM_CA_FILE", nil, "acq uses the host's trust store, so add the CA to that"},
		{"MSB_UPSTREAM_CA_AUTODETECT", on, "acq always uses the host's trust store"},
		{"MSB_NO_UPSTREAM_CA", off, "acq always uses the host's trust store"},
		{"MSB_GITHUB_HOST", nil, "use `acq secret set -g github --host HOST`"},
		{"MSB_SSH_DIR MSB_SSH_KEY MSB_SSH_KNOWN_HOSTS MSB_PORTS_DIR MSB_STARTUP_STAGE_DIR", nil, "acq keeps a driver's files in ACQ_DATA_DIR"},
		{"MSB_SSH_USER", []string{"root"}, "use `acq exec --user USER`"},
		{"MSB_KIT_CACHE SBX_KIT_CACHE", nil, "use ACQ_CACHE_DIR"},
		{"MSB_ENSURE_OCI", off, "use --kit oci-engine"},
		{"MSB_PODMAN_PKGS MSB_SHORT_NAME_MODE", nil, "use --kit oci-engine"},
		{"MSB_OPENCODE_PKG MSB_NPM_HOSTS", nil, "acq installs the agent itself; for another build, use --image or --kit"},
	}
}

func (s *Settings) refuseRetired() (failures error) {
	for _, r := range retirements() {
		for name := range strings.FieldsSeq(r.names) {
			if value := s.env["ACQ_"+name]; value != "" && !slices.Contains(r.met, strings.ToLower(value)) {
				failures = errors.Join(failures, fmt.Errorf("ACQ_%s is not supported, so unset it: %s", name, r.instead))
			}
		}
	}
	return failures
}
