//go:build linux

package local

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"acq/drivers"
	"acq/drivers/supervisor"
	"acq/spec"
)

// instanceFile makes a folder an instance: it is written before the first boot, and removed first.
const instanceFile = "instance.json"

const instanceFormat = 1

type instance struct {
	FormatVersion int           `json:"format_version"`
	Identity      string        `json:"identity"`
	Owner         drivers.Owner `json:"owner"`
	Machine       spec.Machine  `json:"machine"`

	dir    supervisor.Dir
	stored []byte
}

var errForeign = errors.New("another instance has taken its name")

func isPlainName(name string) bool {
	return name != "" && name[0] != '.' && !strings.Contains(name, "/")
}

func (d *driver) instanceDir(name string) supervisor.Dir {
	return supervisor.Dir(filepath.Join(d.Dir, "instances", name))
}

func (d *driver) storageDir(storage string) string { return filepath.Join(d.Dir, "storage", storage) }

// read returns the instance that ref names. Its folder is set even when it does not exist.
func (d *driver) read(ref drivers.Ref) (found instance, err error) {
	if !isPlainName(ref.Name) {
		return found, fmt.Errorf("%q cannot name an instance", ref.Name)
	}
	found.dir = d.instanceDir(ref.Name)
	file := found.dir.File(instanceFile)
	if found.stored, err = os.ReadFile(file); err != nil {
		return found, err
	}
	err = json.Unmarshal(found.stored, &found)
	switch {
	case found.FormatVersion > instanceFormat:
		return found, fmt.Errorf("%s has format %d; upgrade acq", file, found.FormatVersion)
	case err != nil, found.Identity == "":
		return found, fmt.Errorf("%s is damaged; restore it, or remove its folder to give the instance up", file)
	case ref.Identity != "" && ref.Identity != found.Identity:
		return found, errForeign
	}
	return found, nil
}

func (i instance) ref() drivers.Ref {
	return drivers.Ref{Name: filepath.Base(string(i.dir)), Identity: i.Identity}
}

// save records whose the instance is, so that it can be imported if acq's state is lost.
func (i instance) save(config drivers.Config) error {
	i.FormatVersion, i.Owner, i.Machine = instanceFormat, config.Owner, config.Machine
	data, err := json.Marshal(i)
	if err != nil || bytes.Equal(data, i.stored) {
		return err
	}
	if err := os.MkdirAll(string(i.dir), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(i.dir.File(instanceFile), data, 0o600)
}

// removeTree also removes folders that a guest made read-only, as Go's module cache is.
func removeTree(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700) // What stays in the way fails the removal below.
		}
		return nil
	})
	return os.RemoveAll(path)
}
