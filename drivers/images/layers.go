//go:build linux

package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"acq/drivers/images/unpack"
)

const parallelDownloads = 4

// applyLayers downloads several layers at once, and applies each in its turn while it arrives.
func (s *source) applyLayers(ctx context.Context, tree *unpack.Tree, scratch string, progress func(string)) error {
	var downloads errgroup.Group
	downloads.SetLimit(parallelDownloads)
	var helpers sync.WaitGroup
	var applied atomic.Int64
	ctx, cancel := context.WithCancel(ctx)
	spools := make([]*spool, 0, len(s.manifest.Layers))
	defer func() {
		cancel()
		helpers.Wait()
		for _, spool := range spools {
			spool.file.Close()
		}
	}()
	for range s.manifest.Layers {
		spool, err := newSpool(ctx, scratch, &applied)
		if err != nil {
			return err
		}
		spools = append(spools, spool)
	}
	helpers.Go(func() {
		for i, layer := range s.manifest.Layers {
			downloads.Go(func() error {
				spools[i].end(cmp.Or(s.fetch(ctx, layer, spools[i]), io.EOF))
				return nil
			})
		}
		_ = downloads.Wait() // Each failure is in its spool.
	})
	helpers.Go(func() {
		for {
			select {
			case <-time.After(2 * time.Second):
				progress(fmt.Sprintf("%.1f of %.1f MB", float64(applied.Load())/1e6, float64(s.download)/1e6))
			case <-ctx.Done():
				return
			}
		}
	})
	for i, spool := range spools {
		if err := tree.Apply(spool); err != nil {
			return fmt.Errorf("layer %d (%s): %w", i+1, s.manifest.Layers[i].Digest, cmp.Or(spool.failure(), err))
		}
		spool.file.Close() // That frees its disk.
	}
	return nil
}

// A spool is a file with no name, which one side reads while the other writes it.
type spool struct {
	file     *os.File
	offset   int64
	consumed *atomic.Int64
	ctx      context.Context
	grown    chan struct{}
	// outcome is set before ended is closed. It is [io.EOF] only for a download that was verified.
	ended   chan struct{}
	outcome error
}

func newSpool(ctx context.Context, dir string, consumed *atomic.Int64) (*spool, error) {
	file, err := os.CreateTemp(dir, "layer")
	if err != nil {
		return nil, err
	}
	return &spool{file: file, consumed: consumed, ctx: ctx, grown: make(chan struct{}, 1), ended: make(chan struct{})}, os.Remove(file.Name())
}

func (s *spool) Write(data []byte) (int, error) {
	n, err := s.file.Write(data)
	select {
	case s.grown <- struct{}{}:
	default:
	}
	return n, err
}

func (s *spool) end(outcome error) {
	if outcome != io.EOF { //nolint:errorlint // A wrapped one is a connection that closed early.
		outcome = fmt.Errorf("its download failed: %w", outcome)
	}
	s.outcome = outcome
	close(s.ended)
}

// result is nil while the download goes on.
func (s *spool) result() error {
	select {
	case <-s.ended:
		return s.outcome
	default:
		return nil
	}
}

func (s *spool) failure() error {
	if err := s.result(); err != io.EOF { //nolint:errorlint // As above.
		return err
	}
	return nil
}

func (s *spool) Read(buffer []byte) (int, error) {
	for s.ctx.Err() == nil {
		result := s.result() // Taken first, so that nothing written before the end is missed.
		n, err := s.file.ReadAt(buffer, s.offset)
		s.offset += int64(n)
		s.consumed.Add(int64(n))
		switch {
		case n > 0:
			return n, nil
		case !errors.Is(err, io.EOF):
			return 0, err
		case result != nil:
			return 0, result
		}
		select {
		case <-s.grown:
		case <-s.ended:
		case <-s.ctx.Done():
		}
	}
	return 0, s.ctx.Err()
}
