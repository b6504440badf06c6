package program_test

import (
	"slices"
	"strings"
	"testing"

	"acq/kits/program"
)

func FuzzReports(f *testing.F) {
	f.Add("step 0\nnoise\nstep 0\r\nstep 7\nstep 0\n", uint8(3))
	f.Add("step 0\nstep 0\nstep 0\nstep 0\nstep 256\nstep 0", uint8(0))
	f.Fuzz(func(t *testing.T, output string, size uint8) {
		const steps = 3
		read := func(size int) [2]int {
			finished := 0
			reports := program.Reports{Steps: steps, Finished: func(index int) {
				if finished++; index != finished-1 {
					t.Errorf("step %d finished in place %d", index, finished)
				}
			}}
			for piece := range slices.Chunk([]byte(output), size) {
				if n, err := reports.Write(piece); n != len(piece) || err != nil {
					t.Fatalf("it took %d of %d bytes: %v", n, len(piece), err)
				}
			}
			if finished != reports.Succeeded || finished > min(steps, strings.Count(output, "step 0")) || finished == steps && reports.Status != 0 {
				t.Errorf("%d finished, of %+v", finished, reports)
			}
			return [2]int{finished, reports.Status}
		}
		if whole, pieces := read(len(output)+1), read(int(size)+1); whole != pieces {
			t.Errorf("it gives %v whole, and %v in pieces", whole, pieces)
		}
	})
}
