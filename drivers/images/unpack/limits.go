//go:build linux

package unpack

import (
	"errors"
	"fmt"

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
