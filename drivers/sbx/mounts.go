//go:build linux || darwin

package sbx

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/drivers/shares"
	"acq/kits"
	"acq/kits/program"
)

func parentsFirst(folders []shares.Folder) []shares.Folder {
	return slices.SortedFunc(slices.Values(folders), func(a, b shares.Folder) int { return cmp.Compare(a.Path, b.Path) })
}

// replaceFolders makes a stopped instance lose all its folders, unless they are the wanted ones: a new one could hide an old one inside it.
func (d *driver) replaceFolders(ctx context.Context, name string, wanted []shares.Folder) error {
	held, err := d.holdings(name)
	if err != nil || slices.Equal(held.Folders, wanted) {
		return err
	}
	for _, folder := range slices.Backward(held.Folders) {
		if err := d.sbx.Do(ctx, "umount", name, folder.Source+":"+folder.Path); err != nil && d.mayHold(ctx, name, folder) {
			return fmt.Errorf("taking %s away from it: %w", folder.Path, explain(err))
		}
	}
	held.Folders = wanted
	return held.save()
}

// mayHold looks for the folder anywhere in what sbx says of an instance, since the fields for mounts are not documented.
func (d *driver) mayHold(ctx context.Context, name string, folder shares.Folder) bool {
	output, err := d.sbx.Ask(ctx, "inspect", name, "--json")
	tokens, named := json.NewDecoder(bytes.NewReader(output)), false
	for depth := 0; err == nil; {
		var token json.Token
		token, err = tokens.Token()
		switch text, _ := token.(string); {
		case text == folder.Source, strings.HasPrefix(text, folder.Source+":"):
			return true
		case token == json.Delim('{'):
			depth++
		case token == json.Delim('}'):
			if depth--; depth == 0 {
				return !named
			}
		default:
			named = named || text == name
		}
	}
	return true
}

// mountFolders is harmless for those that sbx has restored. It opens each by its path, so that is checked before and after.
func mountFolders(ctx context.Context, sbx clitool.Tool, name string, folders []shares.Folder) error {
	for _, folder := range parentsFirst(folders) {
		mount := folder.Source + ":" + folder.Path
		if folder.ReadOnly {
			mount += ":ro"
		}
		if err := shares.CheckSources([]shares.Folder{folder}); err != nil {
			return err
		}
		if err := errors.Join(sbx.Do(ctx, "mount", name, mount), shares.CheckSources([]shares.Folder{folder})); err != nil {
			return err
		}
	}
	return nil
}

// A volume is a mount that the guest makes: of a folder in its storage, or else of memory.
type volume struct {
	Path   string    `json:"path"`
	Folder string    `json:"folder,omitempty"`
	Size   kits.Size `json:"size,omitempty"`
}

func volumesOf(config drivers.Config) (volumes []volume) {
	for _, v := range config.Machine.Volumes {
		if v.Tmpfs {
			volumes = append(volumes, volume{Path: v.Path, Size: v.Size})
		} else {
			volumes = append(volumes, volume{Path: v.Path, Folder: "volumes/" + shares.StorageKey(v.Path)})
		}
	}
	for _, folder := range shares.PrivateFolders(config) {
		volumes = append(volumes, volume{Path: folder.Path(), Folder: "private/" + folder.Key})
	}
	return slices.SortedFunc(slices.Values(volumes), func(a, b volume) int { return cmp.Compare(a.Path, b.Path) })
}

// volumeScript gives the storage a second place first, since a volume may hide the one that it has on the host.
// Only the guest makes or follows anything in it.
func volumeScript(storage string, volumes []volume) string {
	const place = "/run/acq/storage"
	var script strings.Builder
	fmt.Fprintf(&script, "set -e\nmkdir -p %s\nmount -o bind %s %[1]s\n", place, program.Quote(storage))
	for _, v := range volumes {
		switch path := program.Quote(v.Path); {
		case v.Folder != "":
			fmt.Fprintf(&script, "mkdir -p %s %s\nmount -o bind %[1]s %[2]s\n", place+"/"+v.Folder, path)
		case v.Size > 0:
			fmt.Fprintf(&script, "mkdir -p %s\nmount -t tmpfs -o mode=755,size=%d tmpfs %[1]s\n", path, int64(v.Size))
		default:
			fmt.Fprintf(&script, "mkdir -p %s\nmount -t tmpfs -o mode=755 tmpfs %[1]s\n", path)
		}
	}
	return script.String()
}
