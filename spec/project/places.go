package project

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"acq/kits/hybrid"
	"acq/kits/netrule"
	"acq/kits/textfile"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/expr"
	"acq/spec/lockfile"
	"acq/spec/reach"
)

// A mention is something that a line gives a sandbox.
type mention struct {
	kind         reach.Kind
	subject, via string
}

// EntryPlace returns where the lockfile has an entry.
func (r *Reviewed) EntryPlace(entry lockfile.Entry) hcl.Range { return r.loader.entries[entry] }

// Place returns the line that is most to do with a change. For what is no longer written, that is the sandbox's block.
func (r *Reviewed) Place(sandbox string, change reach.Change) hcl.Range {
	i, declared := r.loader.declared[sandbox]
	if !declared {
		return hcl.Range{Filename: FileName}
	}
	if r.places[sandbox] == nil {
		r.places[sandbox] = r.loader.mentions(i)
	}
	places := r.places[sandbox]
	at := cmp.Or(r.movedPin(i, change), places[mention{change.Kind, change.Subject, change.Via}], places[mention{kind: change.Kind, via: change.Via}])
	// A private folder belongs to the workspace above it.
	for dir := change.Subject; change.Kind == reach.Mount && at.Filename == "" && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		at = places[mention{kind: reach.Mount, subject: dir}]
	}
	return cmp.Or(at, i.block.At)
}

// movedPin returns the lockfile's entry, if the change is of that alone.
func (r *Reviewed) movedPin(i instance, change reach.Change) hcl.Range {
	image, _ := i.wantedImage()
	agent, _, _ := i.knownAgent()
	switch {
	case change.Kind == reach.Agent && change.Subject == agent.Name && change.From != "":
		return r.EntryPlace(lockfile.Agent.Entry(agent.Name))
	case change.Via == "tier."+string(spec.Balanced):
		return r.EntryPlace(lockfile.Tier.Entry(spec.Balanced))
	case change.Kind == reach.Image && strings.HasPrefix(change.From+" ", image+" "):
		return r.EntryPlace(lockfile.Image.Entry(image))
	case change.Kind == reach.Kit && change.To != "":
		if source := r.loader.kits[change.Subject].remote.String(); strings.HasPrefix(change.From, source+" ") {
			return r.EntryPlace(lockfile.Kit.Entry(source))
		}
	}
	return hcl.Range{}
}

// mentions evaluates a sandbox again, which only a sandbox that changed has to pay for.
func (l *loader) mentions(i instance) map[mention]hcl.Range {
	places := map[mention]hcl.Range{}
	rules := func(kind reach.Kind, via string, items []expr.Value) {
		for _, item := range items {
			rule, _ := expr.Parse(item, netrule.Parse)
			places[mention{kind, string(rule), via}] = item.At
		}
	}
	for kind, name := range map[reach.Kind]string{reach.Isolation: "isolation", reach.Driver: "driver", reach.Tier: "tier", reach.SSHAgent: "ssh_agent", reach.Image: "image", reach.Agent: "agent"} {
		if attribute := i.block.Last(name); attribute != nil {
			places[mention{kind: kind}] = attribute.SrcRange
		}
	}
	if agent, at, known := i.knownAgent(); known {
		places[mention{kind: reach.Host, via: "agent." + agent.Name}] = at
	}
	rules(reach.Host, "allow", i.scope.List(i.block, "allow"))
	rules(reach.PrivateHost, "allow_private", i.scope.List(i.block, "allow_private"))
	for t := i.tier; t != nil && t.block != nil; t = t.extends {
		rules(reach.Host, "tier."+t.name, l.scope.List(t.block, "allow"))
	}
	for _, item := range i.scope.List(i.block, "secrets") {
		if secret, ok := referred(item, "secret", l.secrets); ok {
			places[mention{kind: reach.Secret, subject: secret.Name}] = item.At
			places[mention{kind: reach.Host, via: "secret." + secret.Name}] = item.At
			rules(reach.Host, "secret."+secret.Name, l.scope.List(l.root.Named("secret", secret.Name), "hosts"))
		}
	}
	for _, k := range l.listedKits(i) {
		via := "kit." + k.Name
		places[mention{kind: reach.Kit, subject: k.Name}], places[mention{kind: reach.Host, via: via}] = k.source.At, k.source.At
		rules(reach.Host, via, k.scope.List(k.block, "allow"))
		for rule, line := range l.ruleLines(k) {
			places[mention{reach.Host, string(rule), via}] = lineOf(l.specFile(k), line)
		}
		for path, at := range k.reads {
			places[mention{kind: reach.Read, subject: path}] = at
		}
	}
	for _, block := range i.block.Children {
		if kind, subject := l.subjectOf(i, block); kind != "" {
			places[mention{kind: kind, subject: subject}] = block.At
		}
	}
	return places
}

func (l *loader) subjectOf(i instance, block *blocks.Block) (reach.Kind, string) {
	switch block.Type {
	case "workspace":
		path, _ := expr.Parse(i.scope.Get(block, "path"), l.host.path)
		return reach.Mount, cmp.Or(path, l.host.dir)
	case "socket":
		path, _ := expr.Parse(i.scope.Get(block, "host"), l.host.path)
		return reach.Socket, path
	case "host_port":
		return reach.HostPort, strconv.Itoa(int(readPort(i.scope.Get(block, "host"))))
	}
	return "", ""
}

// ruleLines finds the lines of a local kit's spec.yaml that name a host. An item of a list outranks a mention in prose or a command.
func (l *loader) ruleLines(k *kit) map[netrule.Rule]int {
	if k.ruleLines != nil || k.folder == "" {
		return k.ruleLines
	}
	k.ruleLines = map[netrule.Rule]int{}
	folder, name, err := l.host.locate(filepath.Join(k.folder, hybrid.SpecName))
	if err != nil {
		return nil
	}
	text, _ := textfile.ReadFS(folder, name, textfile.MaxBytes) // Without it, the kit's block is the place.
	for at, line := range strings.Split(string(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r,[]{}\"'", r) })
		for _, word := range words {
			if rule, err := netrule.Parse(word); err == nil && (k.ruleLines[rule] == 0 || len(words) == 2 && words[0] == "-") {
				k.ruleLines[rule] = at + 1
			}
		}
	}
	return k.ruleLines
}
