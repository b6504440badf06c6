// Package usage measures what running processes take, on Linux.
package usage

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Of sums the PSS and the CPU time of the processes that run a program.
// It needs root to see a guest's init, which lets no other process of the user's look into it.
func Of(path string) (megabytes float64, cpu time.Duration) {
	acq, _ := os.Stat(path)
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if program, err := os.Stat(process + "/exe"); err != nil || !os.SameFile(program, acq) {
			continue
		}
		megabytes += float64(numberAfter(process+"/smaps_rollup", "Pss:")) * 1024 / 1e6
		threads, _ := filepath.Glob(process + "/task/*/schedstat")
		for _, thread := range threads {
			cpu += time.Duration(numberAfter(thread, ""))
		}
	}
	return megabytes, cpu
}

func numberAfter(file, label string) (number int64) {
	text, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(text), label)
	_, _ = fmt.Sscan(rest, &number) // A process that has ended uses nothing.
	return number
}
