//go:build linux

package tree_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"acq/kits/tree"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestACopyIsExactAndStaysInside(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `mkdir -p outside from/many from/shut/in; echo host >outside/file; cd from
		for n in $(seq 400); do echo $n >many/$n; done; ln many/1 many/400 .
		head -c 9000001 /dev/urandom >large; echo x | dd of=large bs=1 seek=60000000 conv=notrunc 2>/dev/null; truncate -s 90000000 large
		ln -s ../outside out; mkfifo pipe; : >empty; echo text >"$(printf 'caf\351')"; echo text >shut/in/file
		chmod 4751 empty; touch -t 200102030405 many/2 many; chmod 0 shut/in/file shut/in shut`)
	if err := tree.Copy(dir+"/from", dir+"/to"); err != nil {
		t.Fatal(err)
	}
	const describe = `stat -c %a shut; chmod 700 shut; stat -c %a shut/in; chmod 700 shut/in; stat -c %a shut/in/file; chmod 400 shut/in/file
		find . -type l -printf '%p %l\n' -o -type d -printf '%p %m %T@\n' -o -printf '%p %y %m %n %s %T@\n' | sort; find . -type f | sort | xargs cat | cksum`
	if from, to := shell(t, dir+"/from", describe), shell(t, dir+"/to", describe); from != to || !strings.HasPrefix(from, "0\n0\n0\n") {
		t.Errorf("the source:\n%s\nthe copy:\n%s", from, to)
	}
	if size := tree.Size(dir + "/to/large"); size < 9e6 || size > 10e6 {
		t.Errorf("a sparse file takes %d bytes", size)
	}

	shell(t, dir, "mkdir some; chmod 500 to/many")
	if err := tree.CopyNames(dir+"/from", dir+"/some", []string{"out/file", "many/7", "absent/file", "shut", "shut/in"}); err != nil {
		t.Fatal(err)
	}
	if got := strings.Fields(shell(t, dir+"/some", "find . | sort")); strings.Join(got, " ") != ". ./many ./many/7 ./shut ./shut/in ./shut/in/file" {
		t.Errorf("it copied %q", got)
	}

	if err := tree.Remove(dir + "/to"); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Lstat(dir + "/to"); err == nil || shell(t, dir, "cat outside/file") != "host\n" {
		t.Error("the copy is still there, or what it links to is not")
	}
}
