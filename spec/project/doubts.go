package project

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"acq/spec/blocks"
	"acq/spec/expr"
	"acq/spec/hostpath"
)

// A Doubt is an attribute that sets reach, and whose value on this machine says nothing of that on another.
type Doubt struct {
	// Name is as in "allow", "workspace.mode" or "kit.node.source".
	Name string
	At   hcl.Range
	// lasting is set for a kit's source: the kit that another machine reads can change with no change to the file.
	lasting bool
}

// harmless lists, by type of block, the attributes that set no reach. Any other is taken to.
var harmless = map[string][]string{
	"sandbox": {"cpus", "memory", "env", "running", "keep"}, "kit": {"env"}, "secret": {"env", "optional"},
	"file": {"content", "mode"}, "install": {"command", "user", "workdir"}, "init_files": {"command", "user", "workdir"},
	"startup": {"command", "user", "workdir", "background"}, "port": {"guest", "host"}, "volume": {"size", "type"},
	"host_port": {"guest"}, "socket": {"guest"}, "lifecycle": {"prevent_destroy"},
}

// hostPaths names, by type of block, the attribute that takes paths on the host.
var hostPaths = map[string]string{"workspace": "path", "socket": "host", "kit": "source", "file": "source", "install": "triggers"}

// eachReach visits the attributes of a block, and of those in it, that set reach.
func eachReach(block *blocks.Block, prefix string, visit func(block *blocks.Block, attribute, name string)) {
	for _, attribute := range slices.Sorted(maps.Keys(block.Attributes)) {
		if !slices.Contains(harmless[block.Type], attribute) {
			visit(block, attribute, prefix+attribute)
		}
	}
	for _, child := range block.Children {
		eachReach(child, prefix+child.Type+".", visit)
	}
}

// A trace is what is known of an expression without its value. Its sum covers its text, and that of all that it names.
type trace struct {
	flow expr.Flow
	sum  [sha256.Size]byte
}

// A doubter finds the doubts of a valid project.
type doubter struct {
	*loader
	// names are by "local.NAME" and "var.NAME", or by the root alone for all its members.
	names  map[string]trace
	shared map[*blocks.Block][]Doubt
	sums   map[*blocks.Block]string
}

func (d *doubter) trace(block *blocks.Block, attribute string, each expr.Flow) (t trace) {
	written := block.Last(attribute)
	if written == nil {
		return t
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q", strings.ReplaceAll(d.problems.Text(written.Expr.Range()), "\r", ""))
	named := func(reference hcl.Traversal) trace {
		root := reference.RootName()
		switch name, _ := member(reference); {
		case root == "path":
			return trace{flow: expr.HoldsPath}
		case root == "each" && name == "key":
			return trace{flow: each &^ expr.HoldsPath} // A sandbox's name cannot hold a path.
		case root == "each":
			return trace{flow: each}
		default:
			return d.named(root, name)
		}
	}
	for _, reference := range written.Expr.Variables() {
		fmt.Fprintf(sum, "%x", named(reference).sum)
	}
	return trace{expr.FlowOf(written.Expr, func(reference hcl.Traversal) expr.Flow { return named(reference).flow }), [sha256.Size]byte(sum.Sum(nil))}
}

func (d *doubter) named(root, name string) trace {
	t, known := d.names[root+"."+name]
	if known || root != "local" && root != "var" {
		return t
	}
	d.names[root+"."+name] = t // A for expression's own name can pass for a cycle.
	locals, variable := cmp.Or(d.root.Named("locals", ""), &blocks.Block{}), d.root.Named("variable", name)
	switch {
	case name == "":
		members := d.root.Labels("variable")
		if root == "local" {
			members = slices.Sorted(maps.Keys(locals.Attributes))
		}
		for _, name := range members {
			one := d.named(root, name)
			t = trace{t.flow | one.flow, sha256.Sum256(fmt.Append(nil, t.sum, name, one.sum))}
		}
	case root == "local":
		t = d.trace(locals, name, 0)
	case variable != nil:
		t.sum = sha256.Sum256(fmt.Append(nil, d.trace(variable, "default", 0).sum, d.trace(variable, "type", 0).sum))
		if slices.Contains(d.review.unset, name) {
			t.flow = expr.Decides
		} else if variable.Last("default") == nil {
			t.flow = expr.HoldsInput
		}
	}
	d.names[root+"."+name] = t
	return t
}

func (d *doubter) inBlock(top *blocks.Block, scope expr.Scope, prefix string) (doubts []Doubt) {
	each := d.trace(top, "for_each", 0).flow
	eachReach(top, prefix, func(block *blocks.Block, attribute, name string) {
		flow := d.trace(block, attribute, each).flow
		if flow&expr.Decides != 0 || hostPaths[block.Type] == attribute && d.strays(scope.Get(block, attribute), flow) {
			doubts = append(doubts, Doubt{name, block.Last(attribute).Expr.Range(), block.Type == "kit" && attribute == "source" && !d.review.past})
		}
	})
	return doubts
}

// strays finds a path that leads into the repository only where it is checked out now, such as "../NAME", and one that leaves ~.
func (d *doubter) strays(value expr.Value, flow expr.Flow) bool {
	items := []expr.Value{value}
	if value.Present() && value.Raw.CanIterateElements() {
		items = value.Items()
	}
	top, dir := d.review.tree.Root, filepath.ToSlash(d.host.dir)
	project, _ := d.review.tree.Name(d.host.dir)
	return slices.ContainsFunc(items, func(item expr.Value) bool {
		text, _ := item.Text()
		text = d.host.verbatim(text)
		path, err := hostpath.Expand(text, d.host.dir, d.host.home)
		if rest, found := strings.CutPrefix(text+"/", dir+"/"); found && flow != 0 {
			text = "./" + rest
		}
		if strings.HasPrefix(text, "~/") {
			return !hostpath.Within(path, d.host.home)
		}
		return err == nil && text != "~" && hostpath.Within(path, top) && (filepath.IsAbs(text) || !filepath.IsLocal(filepath.Join(project, text)))
	})
}

// of returns the doubts of a sandbox's block, and of the kits, tiers and secrets that it has here.
func (d *doubter) of(i instance) []Doubt {
	doubts := d.inBlock(i.block, i.scope, "")
	if i.placeholder {
		if d.trace(i.block, "for_each", 0).flow == 0 {
			return nil // It has no sandbox on any machine.
		}
		return doubts
	}
	add := func(block *blocks.Block) {
		if _, known := d.shared[block]; !known {
			d.shared[block] = d.inBlock(block, d.scope, block.Type+"."+block.Label+".")
		}
		doubts = append(doubts, d.shared[block]...)
	}
	for _, k := range d.listedKits(i) {
		add(k.block)
	}
	for t := i.tier; t != nil && t.block != nil; t = t.extends {
		add(t.block)
	}
	for _, secret := range d.listedSecrets(i, nil) {
		add(d.root.Named("secret", secret.Name))
	}
	return doubts
}

// sum covers what sets reach in a block. That of the root covers all that a sandbox could be given on another machine.
func (d *doubter) sum(top *blocks.Block) string {
	if known, ok := d.sums[top]; ok {
		return known
	}
	sum := sha256.New()
	if top != d.root {
		eachReach(top, "", func(block *blocks.Block, attribute, name string) {
			fmt.Fprintln(sum, name, d.trace(block, attribute, 0).sum)
		})
		for _, block := range top.Of("workspace") {
			fmt.Fprintln(sum, slices.Sorted(maps.Keys(block.Attributes))) // One with no attributes mounts the project.
		}
	} else {
		lock, _ := d.readFile(LockFileName)
		fmt.Fprintln(sum, strings.ReplaceAll(string(lock), "\r", ""))
		for _, kind := range []string{"kit", "tier", "secret"} {
			for _, label := range sortedSet(d.root.Labels(kind)) {
				fmt.Fprintln(sum, kind, label, d.sum(d.root.Named(kind, label)))
				if k := d.kits[label]; kind == "kit" {
					fmt.Fprintln(sum, k.Allow, k.ownName == signingKit, k.Launch, k.grants)
				}
			}
		}
	}
	d.sums[top] = string(sum.Sum(nil))
	return d.sums[top]
}

// byName returns the sandboxes, and a stand-in for each block that has none here.
func (l *loader) byName() map[string]instance {
	all, expanded := maps.Clone(l.declared), map[*blocks.Block]bool{}
	for _, i := range all {
		expanded[i.block] = true
	}
	for _, block := range l.root.Of("sandbox") {
		if !expanded[block] {
			all[block.Label+"[*]"] = instance{block: block, scope: l.scope.In(block.String()), placeholder: true}
		}
	}
	return all
}

func (r *Reviewed) doubter() *doubter {
	return &doubter{r.loader, map[string]trace{}, map[*blocks.Block][]Doubt{}, map[*blocks.Block]string{}}
}

// Doubts returns, by sandbox, the doubts that can hide a change since base, which is nil if there is none.
// While a sandbox has one on either side, any change to what sets its reach can widen it on some machine.
func (r *Reviewed) Doubts(base *Reviewed) map[string][]Doubt {
	now, found, former := r.doubter(), map[string][]Doubt{}, map[string][]string{}
	var past *doubter
	var before map[string]instance
	if base != nil && base.Project != nil {
		past, before = base.doubter(), base.loader.byName()
	}
	for _, move := range r.Moves {
		former[move.To] = append(former[move.To], move.From)
	}
	for name, i := range now.byName() {
		doubts, existed, changed := now.of(i), false, false
		for _, earlier := range append(former[name], name) {
			old, ok := before[earlier]
			if !ok {
				continue
			}
			if len(doubts) == 0 {
				for _, doubt := range past.of(old) {
					doubts = append(doubts, Doubt{Name: doubt.Name, At: i.block.At})
				}
			}
			existed, changed = true, changed || len(doubts) > 0 && (now.sum(i.block) != past.sum(old.block) || now.sum(now.root) != past.sum(past.root))
		}
		if doubts = slices.DeleteFunc(doubts, func(doubt Doubt) bool { return existed && !changed && !doubt.lasting }); len(doubts) > 0 {
			found[name] = doubts
		}
	}
	return found
}
