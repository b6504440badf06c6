package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"time"

	"acq/testdata/bench/usage"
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
		_, before := usage.Of(b.file("acq"))
		time.Sleep(idleTime)
		megabytes, busy = usage.Of(b.file("acq"))
		busy -= before
	}
	input.Close()
	_, _ = io.Copy(io.Discard, output) // Wait reports any failure.
	if err := client.Wait(); err != nil || megabytes == 0 {
		return 0, 0, errors.Join(fmt.Errorf("%s measured nothing", job), err)
	}
	return megabytes, busy, nil
}
