package program

import (
	"bytes"
	"strconv"
)

// Reports is the standard output of a program. The guest is not trusted:
// what is not a report is dropped, and nothing counts after a failure or past the last step.
type Reports struct {
	// Finished is called as each step succeeds, with its index.
	Finished func(index int)
	// Steps is how many the program has.
	Steps int

	// Succeeded counts the steps that did.
	Succeeded int
	// Status is the exit status of the step after those, if it failed.
	Status int

	partial []byte
}

// Write implements [io.Writer].
func (r *Reports) Write(data []byte) (int, error) {
	const longestReport = 16
	for line := range bytes.Lines(data) {
		r.partial = append(r.partial, line[:min(len(line), longestReport-len(r.partial))]...)
		if line[len(line)-1] == '\n' {
			r.read(bytes.TrimSpace(r.partial))
			r.partial = r.partial[:0]
		}
	}
	return len(data), nil
}

func (r *Reports) read(line []byte) {
	number, isReport := bytes.CutPrefix(line, []byte("step "))
	status, err := strconv.ParseUint(string(number), 10, 8)
	if !isReport || err != nil || r.Status != 0 || r.Succeeded == r.Steps {
		return
	}
	if r.Status = int(status); status == 0 {
		r.Succeeded++
		r.Finished(r.Succeeded - 1)
	}
}
