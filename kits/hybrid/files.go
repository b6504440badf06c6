package hybrid

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"acq/kits"
	"acq/kits/textfile"
)

// A readOnlyFile has the path that its kit's commands call it by.
type readOnlyFile struct {
	path  string
	field node
}

func (r *reader) readFiles(list, context node) (readOnly []readOnlyFile) {
	items := list.mappings()
	if len(items) > kits.MaxFiles {
		r.stop(list, textfile.ErrKitTooLarge)
	}
	paths := map[string]bool{}
	if text, _ := context.text(); text != "" {
		file := kits.File{Path: path.Join(ContextDir, r.Kit.Name+".md"), Mode: 0o644, Digest: r.contents.Add([]byte(text))}
		r.Kit.Files, paths[file.Path] = append(r.Kit.Files, file), true
	}
	for _, item := range items {
		field := item.fields("path", "mode", "source", "content", "phase", "readonly", "description")
		field("description").text()
		// Every file is written before the kit's first command, which satisfies this hint.
		field("phase").oneOf(string(kits.InitFiles))
		file := kits.File{Path: distinctPath(field("path"), paths), Mode: readMode(field("mode").required())}
		if field("readonly").isTrue() {
			readOnly = append(readOnly, readOnlyFile{file.Path, field("readonly")})
			file = kits.File{Path: kits.ServedPath(file.Path), Mode: 0o555, Served: true}
			if paths[file.Path] {
				field("path").errorf("another file is at %s, where this one would be served; rename one", file.Path)
			}
			paths[file.Path] = true
		}
		content, err := r.content(field("source"), field("content"))
		switch {
		case errors.Is(err, textfile.ErrKitTooLarge):
			r.stop(item, err)
		case field("source").Node != nil:
			field("source").fail(err)
		default:
			item.fail(err)
		}
		file.Digest = r.contents.Add(content)
		r.Kit.Files = append(r.Kit.Files, file)
	}
	return readOnly
}

// redirectCommands gives the commands each read-only file's real place, since the guest has nothing at its written path.
func (r *reader) redirectCommands(files []readOnlyFile) {
	named := map[string]bool{}
	for _, file := range files {
		named[file.path] = false
	}
	for _, command := range r.Kit.Commands {
		for i, arg := range command.Argv {
			if _, isFile := named[arg]; isFile {
				named[arg], command.Argv[i] = true, kits.ServedPath(arg)
			}
		}
	}
	for _, file := range files {
		if !named[file.path] && file.path != "" {
			file.field.errorf("a read-only file is not put at its path, so a command must have %s as a whole argument, which acq replaces", file.path)
		}
	}
}

func readMode(field node) uint32 {
	mode, _ := parse(field, func(text string) (uint32, error) {
		if field.ShortTag() == "!!int" {
			return kits.ParseUnquotedMode(text)
		}
		return kits.ParseMode(text)
	})
	return mode
}

func (r *reader) content(source, inline node) ([]byte, error) {
	if (source.Node == nil) == (inline.Node == nil) {
		return nil, errors.New("a file needs exactly one of source and content")
	}
	if text, ok := inline.literal(); ok {
		return []byte(text), r.quota.Take(int64(len(text)))
	}
	written, ok := source.text()
	if !ok {
		return nil, nil
	}
	name := path.Clean(written)
	if !strings.HasPrefix(name, "files/") || strings.Contains(name, `\`) {
		return nil, fmt.Errorf(`%q is not below the kit's files/ folder; write a path such as "files/home/script.sh"`, written)
	}
	name, err := r.find(name)
	if err != nil {
		return nil, err
	}
	if err := r.quota.TakeFile(r.folder, name); err != nil {
		return nil, err
	}
	return textfile.ReadKitFile(r.folder, name)
}

// find returns the name that a file has in the kit's folder.
func (r *reader) find(name string) (string, error) {
	if len(name) > kits.MaxPath {
		return "", kits.ErrLongPath
	}
	name = textfile.Spelled(name, func(name string) (fs.FileInfo, error) { return fs.Lstat(r.folder, name) })
	err := r.refuseLinks(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the kit has no file %s", name)
	}
	return name, err
}

// refuseLinks checks each part of a path, so that a kit means the same in a checkout and in git's objects.
func (r *reader) refuseLinks(name string) error {
	if r.plain[name] {
		return nil
	}
	if err := r.refuseLinks(path.Dir(name)); err != nil {
		return err
	}
	info, err := fs.Lstat(r.folder, name)
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		return fmt.Errorf("%s is a symbolic link, which acq does not follow in a kit; put the content itself there", name)
	}
	r.plain[name] = true
	return nil
}
