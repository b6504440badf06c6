package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	ready    = "ready"
	idleTime = 2 * time.Second
)

// whileHolding returns what acq's processes take while a newly started guest keeps idle connections open.
func (b *bench) whileHolding(job, port string) (megabytes float64, busy time.Duration, err error) {
	if err := b.do("restart", "bench"); err != nil {
		return 0, 0, err
	}
	client := b.sandboxed(job, port)
	input, inputErr := client.StdinPipe()
	output, outputErr := client.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, client.Start()); err != nil {
		return 0, 0, err
	}
	if line, _ := bufio.NewReader(output).ReadString('\n'); line == ready+"\n" {
		time.Sleep(idleTime)
		_, before := b.usage()
		time.Sleep(idleTime)
		megabytes, busy = b.usage()
		busy -= before
	}
	input.Close()
	_, _ = io.Copy(io.Discard, output) // Wait reports any failure.
	if err := client.Wait(); err != nil || megabytes == 0 {
		return 0, 0, errors.Join(fmt.Errorf("%s measured nothing", job), err)
	}
	return megabytes, busy, nil
}

// usage sums the memory and CPU time of the supervisor, the guest's init and `acq exec`.
// It takes proportional sizes, so that the binary's pages, which they share, count once.
func (b *bench) usage() (megabytes float64, cpu time.Duration) {
	acq, _ := os.Stat(b.file("acq"))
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

// numberAfter returns the number that follows a label in a file, or 0 if its process has ended.
func numberAfter(name, label string) (number int64) {
	content, _ := os.ReadFile(name)
	_, rest, _ := strings.Cut(string(content), label)
	_, _ = fmt.Sscan(rest, &number)
	return number
}
