package flagspec

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"acq/kits"
	"acq/kits/catalog"
	"acq/kits/gitkit"
	"acq/spec"
	"acq/spec/hostpath"
	"acq/state/record"
)

// Text returns the sandbox.hcl that declares what the flags do. Every value is written as a literal.
func Text(name string, f *record.Flags) []byte {
	file := hclwrite.NewEmptyFile()
	declare := func(kind, label string) (*hclwrite.Body, hclwrite.Tokens) {
		defer file.Body().AppendNewline()
		return file.Body().AppendNewBlock(kind, []string{label}).Body(), hclwrite.TokensForTraversal(hcl.Traversal{hcl.TraverseRoot{Name: kind}, step(label)})
	}
	var kits, secrets []hclwrite.Tokens
	sources := Sources(f)
	for i, label := range labels(sources) {
		body, reference := declare("kit", label)
		setText(body, "source", sources[i])
		kits = append(kits, reference)
	}
	for _, secret := range f.Secrets {
		body, reference := declare("secret", secret.Name)
		if setText(body, "env", secret.Env); len(secret.Hosts) > 0 {
			var hosts []cty.Value
			for _, host := range secret.Hosts {
				hosts = append(hosts, cty.StringVal(strings.TrimSuffix(string(host), ":443")))
			}
			body.SetAttributeValue("hosts", cty.ListVal(hosts))
		}
		body.SetAttributeValue("optional", cty.True)
		secrets = append(secrets, reference)
	}

	sandbox := file.Body().AppendNewBlock("sandbox", []string{name}).Body()
	setText(sandbox, "agent", f.Agent)
	setText(sandbox, "image", f.Image)
	setNumber(sandbox, "cpus", f.CPUs)
	if f.Memory > 0 {
		setText(sandbox, "memory", f.Memory.String())
	}
	setText(sandbox, "tier", string(cmp.Or(f.Tier, spec.Balanced)))
	if len(kits) > 0 {
		sandbox.SetAttributeRaw("kits", hclwrite.TokensForTuple(kits))
	}
	if len(secrets) > 0 {
		sandbox.SetAttributeRaw("secrets", hclwrite.TokensForTuple(secrets))
	}
	if f.SSHAgent || Signs(f) {
		sandbox.SetAttributeValue("ssh_agent", cty.BoolVal(f.SSHAgent))
	}
	writeMounts(sandbox, f)
	return hclwrite.Format(file.Bytes())
}

// Check refuses a folder that is gone, and a host path that [Text] cannot spell: HCL composes accents, and may so name another folder.
func Check(dir string, f *record.Flags) error {
	paths := Sources(f)
	for _, w := range f.Workspaces {
		paths = append(paths, w.Path)
	}
	for _, socket := range f.Sockets {
		paths = append(paths, socket.Host)
	}
	stat := func(text string) os.FileInfo {
		absolute, _ := hostpath.Expand(text, dir, "")
		info, _ := os.Stat(absolute) // What is missing is the same as nothing.
		return info
	}
	for _, text := range paths {
		if composed := cty.NormalizeString(text); !utf8.ValidString(text) || composed != text && !os.SameFile(stat(text), stat(composed)) {
			return fmt.Errorf("%+q is not UTF-8 with composed accents, which acq needs of every path but the first; rename it", text)
		}
	}
	for _, w := range f.Workspaces {
		if stat(w.Path) == nil {
			return fmt.Errorf("its workspace %s is gone; put it back, or name all that it is to have, as in `acq run %s .:rw`", w.Path, f.Agent)
		}
	}
	for _, source := range Sources(f) {
		if (filepath.IsAbs(source) || strings.HasPrefix(source, ".")) && stat(source) == nil {
			return fmt.Errorf(`its kit %s is gone; put it back, or name all that it is to have with --kit or ACQ_EXTRA_KITS, where "" is none`, source)
		}
	}
	return nil
}

// SigningKit is the published kit that needs the ssh-agent.
const SigningKit = catalog.Prefix + catalog.Signing

// Signs reports whether a sandbox has [SigningKit].
func Signs(f *record.Flags) bool { return slices.Contains(Sources(f), SigningKit) }

// KitsAdded names the kits that now has and before, which may be nil, does not.
func KitsAdded(before, now *record.Flags) (names []string) {
	sources := Sources(now)
	for i, name := range labels(sources) {
		if before == nil || !slices.Contains(Sources(before), sources[i]) {
			names = append(names, name)
		}
	}
	return names
}

func writeMounts(sandbox *hclwrite.Body, f *record.Flags) {
	nested := func(kind string, labels ...string) *hclwrite.Body {
		sandbox.AppendNewline()
		return sandbox.AppendNewBlock(kind, labels).Body()
	}
	for i, w := range f.Workspaces {
		body := nested("workspace")
		if setText(body, "path", w.Path); w.ReadOnly {
			setText(body, "mode", string(spec.ReadOnly))
		} else if i == 0 && f.Clone {
			setText(body, "mode", string(spec.Cloned))
		}
	}
	for _, port := range f.Ports {
		body := nested("port", port.Name)
		setNumber(body, "guest", int(port.Guest))
		setNumber(body, "host", int(port.Host))
	}
	for _, socket := range f.Sockets {
		body := nested("socket")
		setText(body, "host", socket.Host)
		setText(body, "guest", socket.Guest)
	}
}

func step(label string) hcl.Traverser {
	if label[0] >= '0' && label[0] <= '9' {
		return hcl.TraverseIndex{Key: cty.StringVal(label)}
	}
	return hcl.TraverseAttr{Name: label}
}

func setText(body *hclwrite.Body, name, text string) {
	if text != "" {
		body.SetAttributeValue(name, cty.StringVal(text))
	}
}

func setNumber(body *hclwrite.Body, name string, number int) {
	if number != 0 {
		body.SetAttributeValue(name, cty.NumberIntVal(int64(number)))
	}
}

// labels names each kit after its folder, so that it keeps its name when others come and go, or its ref moves.
func labels(sources []string) (all []string) {
	for _, source := range sources {
		folder := strings.TrimPrefix(source, catalog.Prefix)
		if remote, err := gitkit.ParseSource(source); err == nil {
			folder = path.Join(strings.TrimSuffix(remote.URL, ".git"), remote.Dir)
		}
		base := strings.TrimRight(fmt.Sprintf("%.50s", cmp.Or(kits.Slug(path.Base(folder)), "kit")), "-")
		label := base
		for n := 2; slices.Contains(all, label); n++ {
			label = fmt.Sprintf("%s-%d", base, n)
		}
		all = append(all, label)
	}
	return all
}

// Append adds to a file the blocks of another that it lacks, and lists those that it has with other content.
func Append(text, more []byte) (joined []byte, differing []string, err error) {
	into, problems := hclwrite.ParseConfig(text, "", hcl.InitialPos)
	from, moreProblems := hclwrite.ParseConfig(more, "", hcl.InitialPos)
	if problems = append(problems, moreProblems...); problems.HasErrors() {
		return nil, nil, problems
	}
	words := func(block *hclwrite.Block) []string { return strings.Fields(string(block.BuildTokens(nil).Bytes())) }
	joined = slices.Clone(text)
	for _, block := range from.Body().Blocks() {
		if have := into.Body().FirstMatchingBlock(block.Type(), block.Labels()); have == nil {
			joined = fmt.Appendf(joined, "\n%s\n", bytes.TrimSpace(hclwrite.Format(block.BuildTokens(nil).Bytes())))
		} else if !slices.Equal(words(have), words(block)) {
			differing = append(differing, block.Type()+"."+strings.Join(block.Labels(), "."))
		}
	}
	return joined, differing, nil
}
