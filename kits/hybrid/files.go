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

func (r *reader) readFiles(list, context node) {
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
		if field("readonly").isTrue() {
			field("readonly").errorf(`acq cannot keep a guest from changing a kit's file, though it finds and heals a change; remove readonly and set mode "0555"`)
		}
		file := kits.File{Path: distinctPath(field("path"), paths), Mode: readMode(field("mode").required())}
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
	if text, ok := inline.text(); ok {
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
	if err := r.refuseLinks(name); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the kit has no file %s", name)
	} else if err != nil {
		return nil, err
	}
	return r.quota.ReadFS(r.folder, name)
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
