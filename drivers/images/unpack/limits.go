//go:build linux

package unpack

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"acq/kits"
)

// What an image may unpack to: no more than MaxSize, nor than the allowance and maxRatio times its download.
const (
	MaxSize    kits.Size = 64 << 30
	MaxEntries           = 2_000_000

	allowance kits.Size = 1 << 30
	maxRatio            = 100
	// blockSize is the least that an entry counts for.
	blockSize = 4096
)

// A small download can hold a million files, which take far longer to write than to count. So once a layer has
// made weighAfter, the files in the first headSize of its download are counted ahead.
const (
	headSize   = 8 << 20
	weighAfter = 16 << 20
)

// ErrTooLarge reports an image that is past a limit.
var ErrTooLarge = errors.New("the image is too large")

type budget struct{ spent, limit kits.Size }

func budgetFor(compressed kits.Size) budget {
	return budget{limit: min(MaxSize, allowance+maxRatio*min(compressed, MaxSize))}
}

func (b *budget) spend(bytes int64) error {
	if kits.Size(bytes) > b.limit-b.spent {
		return fmt.Errorf("%w: it may unpack to %v plus %d times its download, and to %v at most", ErrTooLarge, allowance, maxRatio, MaxSize)
	}
	b.spent += kits.Size(bytes)
	return nil
}

// furtherBlocks is what a file takes beside the block that each entry counts for.
func furtherBlocks(header *tar.Header) int64 { return max(header.Size-1, 0) / blockSize * blockSize }

// weigh refuses the start of a layer whose files alone are over the budgets. Other faults are left to the unpacking.
func weigh(head []byte, stored, streamed budget) (err error) {
	stream := decompress(bytes.NewReader(head), &streamed)
	defer stream.close()
	for archive := tar.NewReader(stream); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); err == nil && header.Typeflag == tar.TypeReg && !strings.HasPrefix(path.Base(header.Name), whiteout) {
			err = cmp.Or(stored.spend(furtherBlocks(header)), stored.spend(blockSize))
		}
	}
	if errors.Is(err, ErrTooLarge) {
		return err
	}
	return nil
}
