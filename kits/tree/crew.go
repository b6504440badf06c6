package tree

import (
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
)

// A crew works on the entries of many folders at once, since each mostly waits for the kernel or the disk.
type crew struct{ errgroup.Group }

func newCrew(size int) *crew {
	c := &crew{}
	c.SetLimit(size)
	return c
}

// share hands out entries in batches, and does itself what no other hand is free for. So work may call share.
func share[T any](c *crew, entries []T, work func(batch []T) error) (err error) {
	const batchSize = 128
	for batch := range slices.Chunk(entries, batchSize) {
		if err == nil && (len(batch) < batchSize/8 || !c.TryGo(func() error { return work(batch) })) {
			err = errors.Join(err, work(batch))
		}
	}
	return err
}
