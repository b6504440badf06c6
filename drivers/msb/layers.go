//go:build linux || darwin

package msb

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"acq/kits/tree"
)

// flatten makes one raw disk from the layers of a snapshot of 0.7, which has several once a running sandbox has been captured.
// Handed the top layer alone, msb would boot it without those beneath.
func flatten(artifact, to string) error {
	var described struct {
		State struct {
			Head   string
			Layers []struct {
				ID              string `json:"layer_id"`
				Format, Backing string
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(artifact, artifactFile))
	if err == nil {
		err = json.Unmarshal(text, &described)
	}
	beneath, layers := "", described.State.Layers
	for i := 0; i < len(layers) && err == nil && layers[i].Backing == beneath; i++ {
		file := filepath.Join(artifact, "layers", layers[i].ID+"."+layers[i].Format)
		switch beneath = layers[i].ID; {
		case layers[i].Format != "raw" || i > 0:
			err = applyLayer(file, to)
		case len(layers) == 1:
			err = os.Link(file, to)
		default:
			err = tree.Copy(file, to) // It may share its file with the instance.
		}
	}
	if err == nil && (beneath == "" || beneath != described.State.Head) {
		err = errors.New("msb's snapshot has layers that this acq cannot read; upgrade acq")
	}
	return err
}

// qcow2Header starts a file of version 3 of that format.
type qcow2Header struct {
	Magic        [4]byte
	Version      uint32
	_            [12]byte
	ClusterBits  uint32
	Size         int64
	Encryption   uint32
	Tables       uint32
	TablesAt     int64
	_            [24]byte
	Incompatible uint64
}

// Parts of an entry in a qcow2 table, and the one incompatible feature that concerns only writers.
const (
	qcow2Offset     = 0x00ff_ffff_ffff_fe00
	qcow2Zeros      = 1
	qcow2Compressed = 1 << 62
	qcow2Dirty      = 1
)

// applyLayer writes the clusters that a qcow2 file holds over a raw disk. Its work follows their number, not the disk's size.
func applyLayer(from, to string) error {
	layer, err := os.Open(from)
	if err != nil {
		return err
	}
	defer layer.Close()
	disk, err := os.OpenFile(to, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	unknown := fmt.Errorf("%s is a kind of disk that this acq cannot read; upgrade acq", from)
	var header qcow2Header
	switch err = binary.Read(layer, binary.BigEndian, &header); {
	case err != nil:
	case string(header.Magic[:]) != "QFI\xfb", header.Version != 3, header.Encryption != 0, header.Incompatible&^qcow2Dirty != 0,
		header.ClusterBits < 9, header.ClusterBits > 21, header.Tables > 1<<22:
		err = unknown
	default:
		err = errors.Join(disk.Truncate(header.Size), copyClusters(header, layer, disk, unknown))
	}
	return errors.Join(err, disk.Close())
}

func copyClusters(header qcow2Header, layer, disk *os.File, unknown error) error {
	size := int64(1) << header.ClusterBits
	read := func(table []uint64, at int64) error {
		return binary.Read(io.NewSectionReader(layer, at, int64(8*len(table))), binary.BigEndian, table)
	}
	tables, entries := make([]uint64, header.Tables), make([]uint64, size/8)
	wanted, held := make([]byte, size), make([]byte, size)
	err := read(tables, header.TablesAt)
	for i := 0; i < len(tables) && err == nil; i++ {
		if tables[i]&qcow2Offset == 0 {
			continue
		}
		err = read(entries, int64(tables[i]&qcow2Offset))
		for j := 0; j < len(entries) && err == nil; j++ {
			at := int64(i*len(entries)+j) * size
			length := min(size, header.Size-at)
			switch entry := entries[j]; {
			case entry&qcow2Compressed != 0:
				return unknown
			case length <= 0, entry&(qcow2Offset|qcow2Zeros) == 0:
				continue
			case entry&qcow2Zeros != 0:
				clear(wanted)
			default:
				_, err = layer.ReadAt(wanted[:length], int64(entry&qcow2Offset))
			}
			if err == nil {
				_, err = disk.ReadAt(held[:length], at)
			}
			if err == nil && !bytes.Equal(wanted[:length], held[:length]) { // So that a hole stays one.
				_, err = disk.WriteAt(wanted[:length], at)
			}
		}
	}
	return err
}
