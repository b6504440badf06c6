//go:build linux || darwin

package sbx

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/moby/sys/atomicwriter"

	"acq/drivers/shares"
	"acq/spec"
)

// holdings are what sbx may hold for an instance. Each is noted before it is given, and forgotten once it has been taken away.
type holdings struct {
	Folders []shares.Folder `json:"folders,omitempty"`
	Secrets []spec.Secret   `json:"secrets,omitempty"`
	// Tunnel is what its rules were made with.
	Tunnel bool `json:"tunnel,omitempty"`

	name, file string
}

func (d *driver) holdings(name string) (*holdings, error) {
	h := &holdings{name: name, file: d.store.InstanceDir(name).File("holdings.json")}
	data, err := os.ReadFile(h.file)
	if errors.Is(err, os.ErrNotExist) {
		return h, nil
	}
	if err == nil && json.Unmarshal(data, h) != nil {
		err = fmt.Errorf("%s is damaged, so acq cannot tell which folders and secrets sbx holds; restore it, or destroy the sandbox", h.file)
	}
	return h, err
}

func (h *holdings) save() error {
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(h.file, data, 0o600)
}
