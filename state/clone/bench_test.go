//go:build unix

package clone

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"acq/kits/tree"
)

// BenchmarkLargeRepository uses 50,000 files and 5,000 commits.
func BenchmarkLargeRepository(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	state := b.TempDir()
	c := Clone{b.TempDir(), filepath.Join(state, "tree"), filepath.Join(state, "view"), os.Environ()}
	run := func(input string, args ...string) {
		_, err := userGit(c.Workspace, c.Environ).with("GIT_ALLOW_PROTOCOL=file").feed(b.Context(), input, args...)
		must(err)
	}
	var history strings.Builder
	for n := range 100_000 {
		if n%20 == 0 {
			history.WriteString("commit refs/heads/main\ncommitter A <a@example.org> 1 +0000\ndata 0\n")
		}
		text := strings.Repeat(fmt.Sprintln("line", n), 100)
		fmt.Fprintf(&history, "M 644 inline %d/%d/%d\ndata %d\n%s\n", n%50_000/1000, n%1000/20, n%20, len(text), text)
	}
	run("", "init", "--initial-branch=main")
	run(history.String(), "fast-import", "--quiet")
	for name, work := range map[string]func(){
		"git clone": func() { run("", "clone", "--no-hardlinks", ".", c.Tree); must(tree.Sync(c.Tree)) },
		"Make":      func() { must(c.Make(b.Context())) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
				b.StopTimer()
				must(tree.Remove(c.Tree))
				must(tree.Sync(state))
				b.StartTimer()
			}
		})
	}
	must(c.Make(b.Context()))
	_, err := c.Connect(b.Context(), "dev")
	must(err)
	b.Run("Unfetched", func(b *testing.B) {
		for b.Loop() {
			if work, err := c.Unfetched(b.Context()); err != nil || !work.Empty() {
				b.Fatal(work.Describe("dev"), err)
			}
		}
	})
	b.Run("Connected", func(b *testing.B) {
		for b.Loop() {
			if !c.Connected("dev") {
				b.Fatal("not connected")
			}
		}
	})
}
