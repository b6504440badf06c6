package hybrid

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"acq/kits"
	"acq/kits/netrule"
)

func (r *reader) read(root node) {
	field := root.fields("schemaVersion", "kind", "name", "displayName", "description", "agent", "caps", "files", "commands",
		"environment", "publishedPorts", "volumes", "agentContext", "backend_shortcuts", "backend_extras", "provenance", "serviceGateways")
	field("schemaVersion").required().oneOf("hybrid/v1")
	field("kind").required().oneOf("mixin")
	r.Kit.Name, _ = parse(field("name").required(), parseName)
	field("displayName").required().text()
	field("description").required().text()

	r.readNetwork(field("caps").fields("network")("network"))
	readOnly := r.readFiles(field("files"), field("agentContext"))
	for _, item := range field("commands").mappings() {
		r.readCommand(item)
	}
	r.redirectCommands(readOnly)
	r.readEnvironment(field("environment"))
	r.readPorts(field("publishedPorts"), "guest")
	r.readVolumes(field("volumes"))
	r.readShortcuts(field("backend_shortcuts"))
	r.readExtras(field("backend_extras"))

	provenance := field("provenance").fields("repo", "bundle", "bundle_version", "kit_names")
	for _, informational := range append(provenance("kit_names").items(), provenance("repo"), provenance("bundle"), provenance("bundle_version")) {
		informational.text()
	}
	r.readAgent(field("agent"))
	if gateways := field("serviceGateways"); len(gateways.items()) > 0 {
		gateways.errorf("acq runs nothing on the host for a kit; start the service yourself, and reach it with a host_port block")
	}
}

func parseName(text string) (string, error) {
	if len(text) > 64 || strings.Trim(text, "-") != text || strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return "", fmt.Errorf("%q is not a kit name; use up to 64 lower-case letters and digits, with dashes between them", text)
	}
	return text, nil
}

func (r *reader) readAgent(agent node) {
	if len(agent.entries()) == 0 {
		return
	}
	field := agent.fields("name", "entrypoint")
	r.Kit.Launch = &kits.Launch{}
	r.Kit.Launch.Agent, _ = parse(field("name").required(), parseName)
	r.Kit.Launch.Argv, _ = parse(field("entrypoint").required(), parseEntrypoint)
}

func parseEntrypoint(text string) ([]string, error) {
	argv := strings.Fields(text)
	if len(argv) == 0 || strings.ContainsAny(text, "\"'`$\\|&;<>") {
		return nil, errors.New("an entrypoint is a program and plain arguments, which no shell reads; put anything else in a script of the kit's")
	}
	return argv, kits.CheckArg(text)
}

func (r *reader) readNetwork(network node) {
	field := network.fields("allow", "tier")
	r.Tier = field("tier").oneOf("strict", "balanced", "open")
	for _, item := range field("allow").items() {
		if rule, ok := parse(item.required(), netrule.Parse); ok {
			r.Kit.Allow = append(r.Kit.Allow, rule)
		}
	}
}

func (r *reader) readCommand(item node) {
	field := item.fields("phase", "command", "user", "background", "description")
	field("description").text()
	command := kits.Command{
		Phase:      kits.Phase(field("phase").required().oneOf(string(kits.Install), string(kits.InitFiles), string(kits.Startup))),
		Background: field("background").isTrue(),
	}
	if command.Background && command.Phase != kits.Startup {
		field("background").errorf("only a startup command can run in the background")
	}
	command.User = command.Phase.DefaultUser()
	if user, ok := parse(field("user"), kits.ParseUser); ok {
		command.User = user
	}
	before := len(r.problems)
	for _, arg := range field("command").required().items() {
		if arg.Node == nil {
			arg.errorf(`this argument is null; put it in quotes`)
		}
		text, _ := arg.literal()
		arg.fail(kits.CheckArg(text))
		command.Argv = append(command.Argv, text)
	}
	if len(r.problems) == before {
		field("command").fail(kits.CheckArgv(command.Argv))
	}
	r.Kit.Commands = append(r.Kit.Commands, command)
}

func (r *reader) readEnvironment(environment node) {
	for _, e := range environment.entries() {
		if e.value.Node == nil {
			e.key.errorf(`the variable has no value; write "" for an empty one`)
		}
		if value, ok := e.value.literal(); ok && !e.key.fail(kits.CheckEnv(e.key.Value, value)) {
			if r.Kit.Env == nil {
				r.Kit.Env = map[string]string{}
			}
			r.Kit.Env[e.key.Value] = value
		}
	}
}

func (r *reader) readPorts(list node, guestKey string) {
	names, guests := map[string]bool{}, map[uint16]bool{}
	for _, item := range list.mappings() {
		field := item.fields(guestKey, "host", "protocol", "name")
		if field("protocol").oneOf("tcp", "udp") == "udp" {
			field("protocol").errorf("acq publishes only TCP ports")
		}
		guest, ok := field(guestKey).required().port()
		port := kits.Port{Name: strconv.Itoa(int(guest)), Guest: guest}
		port.Host, _ = field("host").port()
		if name, named := field("name").text(); named && !field("name").fail(kits.CheckPortName(name)) {
			port.Name = name
		}
		if ok && (names[port.Name] || guests[guest]) {
			item.errorf("an earlier port has the same name or guest port; remove or change one")
		}
		names[port.Name], guests[guest] = true, true
		r.Kit.Ports = append(r.Kit.Ports, port)
	}
}

func (r *reader) readVolumes(list node) {
	paths := map[string]bool{}
	for _, item := range list.mappings() {
		field := item.fields("path", "size", "type")
		volume := kits.Volume{Tmpfs: field("type").oneOf("", "tmpfs") == "tmpfs"}
		volume.Path = distinctPath(field("path"), paths)
		volume.Size, _ = parse(field("size").required(), kits.ParseSize)
		r.Kit.Volumes = append(r.Kit.Volumes, volume)
	}
}

func distinctPath(field node, seen map[string]bool) string {
	path, ok := parse(field.required(), kits.GuestPath)
	if ok && seen[path] {
		field.errorf("%s is listed twice; remove one", path)
	}
	seen[path] = true
	return path
}

// backendSettings returns each backend's settings, by "BACKEND.KEY".
func backendSettings(section node) (names []string, values []node) {
	backends := []string{"sbx", "msb", "ppp"}
	field := section.fields(backends...)
	for _, backend := range backends {
		for _, e := range field(backend).entries() {
			names, values = append(names, backend+"."+e.key.Value), append(values, e.value)
		}
	}
	return names, values
}

var errBackendSetting = errors.New("acq gives a kit the same result on every driver, so it takes no setting for one backend; remove it")

func (r *reader) readShortcuts(section node) {
	names, values := backendSettings(section)
	for i, value := range values {
		if names[i] != "msb.trust_host_cas" {
			value.fail(errBackendSetting)
		} else if value.isTrue() {
			r.Notes = append(r.Notes, "its own files and commands run on every driver, in place of the shortcut msb.trust_host_cas")
		}
	}
}

func (r *reader) readExtras(section node) {
	names, values := backendSettings(section)
	// The older list of ports counts only in a kit without the newer one.
	if i := slices.Index(names, "sbx.publishedPorts"); i >= 0 {
		if len(r.Kit.Ports) == 0 {
			r.readPorts(values[i], "container")
		}
		values = slices.Delete(values, i, i+1)
	}
	for _, value := range values {
		value.fail(errBackendSetting)
	}
}
