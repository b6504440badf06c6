package project

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"acq/kits"
	"acq/kits/netrule"
	"acq/kits/textfile"
	"acq/spec/blocks"
	"acq/spec/expr"
)

func (l *loader) readInline(k *kit) {
	shared := l.readShared(k.scope, k.block)
	k.Env, k.Ports, k.Volumes = shared.Env, shared.Ports, shared.Volumes
	k.Allow = expr.ParseEach(k.scope.List(k.block, "allow"), netrule.Parse)
	l.readFiles(k)
	for _, block := range k.block.Children {
		switch block.Type {
		case "install":
			l.readCommand(k, block, kits.Install)
		case "init_files":
			l.readCommand(k, block, kits.InitFiles)
		case "startup":
			l.readCommand(k, block, kits.Startup)
		}
	}
	k.Normalize()
}

// readShared reads what a kit block and a sandbox block have in common.
func (l *loader) readShared(scope expr.Scope, parent *blocks.Block) kits.Shared {
	shared := kits.Shared{Env: map[string]string{}}
	for _, entry := range scope.Map(parent, "env") {
		if value, ok := entry.Value.Text(); !ok {
			delete(shared.Env, entry.Key)
		} else if !entry.Value.Fail(kits.CheckEnv(entry.Key, value)) {
			shared.Env[entry.Key] = l.host.verbatim(value)
		}
	}
	if len(shared.Env) == 0 {
		shared.Env = nil
	}
	guests, paths := distinct[uint16]{}, distinct[string]{}
	for _, block := range parent.Of("port") {
		scope.Fail(block.At, "Invalid name", kits.CheckPortName(block.Label))
		port := kits.Port{Name: block.Label, Guest: readPort(scope.Get(block, "guest")), Host: readPort(scope.Get(block, "host"))}
		if guests.add(scope, block, "guest port", port.Guest) {
			shared.Ports = append(shared.Ports, port)
		}
	}
	for _, block := range parent.Of("volume") {
		kind, _ := scope.Get(block, "type").OneOf("disk", "tmpfs")
		volume := kits.Volume{Path: guestLabel(scope, block), Size: readSize(scope.Get(block, "size")), Tmpfs: kind == "tmpfs"}
		if paths.add(scope, block, "path", volume.Path) {
			shared.Volumes = append(shared.Volumes, volume)
		}
	}
	return shared
}

// distinct refuses a second block with the same key. The zero key stands for one that could not be read.
type distinct[K comparable] map[K]*blocks.Block

func (d distinct[K]) add(scope expr.Scope, block *blocks.Block, what string, key K) bool {
	var none K
	if earlier := d[key]; earlier != nil {
		scope.Errorf(block.At, "Duplicate "+what, "The %s %v is already used by %s, on line %d of %s. Remove or change one of them.",
			what, key, earlier, earlier.At.Start.Line, earlier.At.Filename)
		return false
	}
	if key != none {
		d[key] = block
	}
	return key != none
}

func guestLabel(scope expr.Scope, block *blocks.Block) string {
	path, err := kits.GuestPath(block.Label)
	scope.Fail(block.At, "Invalid guest path", err)
	return path
}

func readPort(value expr.Value) uint16 {
	number, _ := value.Int(1, math.MaxUint16)
	return uint16(number)
}

func readSize(value expr.Value) kits.Size {
	size, _ := expr.Parse(value, func(text string) (kits.Size, error) {
		if text != "" && strings.Trim(text, "0123456789. ") == "" {
			return 0, fmt.Errorf("the size %s has no unit; write one, as in \"%[1]sM\" or \"%[1]sG\"", text)
		}
		return kits.ParseSize(text)
	})
	return size
}

func (l *loader) readFiles(k *kit) {
	var quota textfile.Quota
	paths := distinct[string]{}
	for _, block := range k.block.Of("file") {
		file := kits.File{Path: guestLabel(k.scope, block), Mode: l.readMode(k.scope.Get(block, "mode"))}
		digest, err := l.fileContent(k, block, &quota)
		if k.scope.Fail(block.At, "Invalid file", err) && errors.Is(err, textfile.ErrKitTooLarge) {
			return
		}
		if paths.add(k.scope, block, "path", file.Path) {
			file.Digest = digest
			k.Files = append(k.Files, file)
		}
	}
}

func (l *loader) readMode(value expr.Value) uint32 {
	mode, ok := expr.Parse(value, func(text string) (uint32, error) {
		if value.Raw.Type() != cty.Number {
			return kits.ParseMode(text)
		}
		// HCL reads 0644 as the decimal 644, so only the text as written tells that octal is meant.
		if written := l.problems.Text(value.At); strings.Trim(written, "0123456789") == "" {
			text = written
		}
		return kits.ParseUnquotedMode(text)
	})
	if !ok {
		return 0o644
	}
	return mode
}

func (l *loader) fileContent(k *kit, block *blocks.Block, quota *textfile.Quota) (kits.Digest, error) {
	inline, source := k.scope.Get(block, "content"), k.scope.Get(block, "source")
	hasInline, hasSource := !inline.Raw.IsNull(), !source.Raw.IsNull()
	if hasInline && hasSource && inline.At.Filename != source.At.Filename {
		hasInline, hasSource = inline.At.Filename == LocalFileName, source.At.Filename == LocalFileName
	}
	if hasInline == hasSource && (!hasInline || inline.Present() && source.Present()) {
		return "", errors.New("a file needs exactly one of content and source")
	}
	if hasInline {
		text, _ := inline.Text()
		return l.contents.Add([]byte(l.host.verbatim(text))), quota.Take(int64(len(text)))
	}
	path, ok := expr.Parse(source, l.host.path)
	if !ok {
		return l.contents.Add(nil), nil
	}
	l.noteRead(k, path, source.At)
	folder, name, err := l.host.locate(path)
	if err != nil || l.host.unseen(path) {
		return l.contents.Add(nil), nil
	}
	var digest kits.Digest
	if err = quota.TakeFile(folder, name); err == nil {
		digest, err = l.files.get(path, func() (kits.Digest, error) {
			content, err := textfile.ReadKitFile(folder, name)
			return l.contents.Add(content), err
		})
	}
	if errors.Is(err, fs.ErrNotExist) {
		source.Errorf("The file %s does not exist. A relative path starts at the folder of %s.", path, FileName)
		return l.contents.Add(nil), nil
	}
	return digest, err
}

func (l *loader) readCommand(k *kit, block *blocks.Block, phase kits.Phase) {
	command := kits.Command{Phase: phase, User: phase.DefaultUser(), Argv: l.readArgv(k.scope.Get(block, "command"))}
	if user, ok := expr.Parse(k.scope.Get(block, "user"), kits.ParseUser); ok {
		command.User = user
	}
	command.Workdir, _ = expr.Parse(k.scope.Get(block, "workdir"), l.host.guestDir)
	command.Background, _ = k.scope.Get(block, "background").Bool()

	command.Triggers = sortedSet(expr.ParseEach(k.scope.List(block, "triggers"), l.host.path))
	for _, path := range command.Triggers {
		l.noteRead(k, path, block.At)
		if _, err := l.host.stat(path); errors.Is(err, fs.ErrNotExist) {
			k.notes = append(k.notes, fmt.Sprintf("kit.%s: the trigger %s does not exist", k.Name, l.host.display(path)))
		}
	}
	if l.review == nil {
		var err error
		command.TriggerDigest, err = l.triggers.get(strings.Join(command.Triggers, "\n"), func() (kits.Digest, error) { return TriggerDigest(command.Triggers) })
		k.scope.Fail(block.At, "Unreadable trigger", err)
	}
	k.Commands = append(k.Commands, command)
}

func (l *loader) readArgv(value expr.Value) []string {
	if value.Present() && value.Raw.Type() == cty.String {
		value.Errorf(`A command is a list, and runs without a shell. For a command line, write ["sh", "-c", %q].`, value.Raw.AsString())
		return nil
	}
	before := l.problems.Len()
	argv := expr.ParseEach(value.Items(), func(arg string) (string, error) { return l.host.verbatim(arg), kits.CheckArg(arg) })
	if value.Present() && value.Raw.IsWhollyKnown() && l.problems.Len() == before {
		value.Fail(kits.CheckArgv(argv))
	}
	return argv
}

func sortedSet[T ~string](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
