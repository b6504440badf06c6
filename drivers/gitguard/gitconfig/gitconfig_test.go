package gitconfig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// gitList returns what the real git reads from text, one "key=value" a line.
func gitList(text string) (string, error) {
	git := exec.Command("git", "config", "--file", "-", "--list", "--null")
	git.Stdin = strings.NewReader(text)
	output, err := git.Output()
	var list strings.Builder
	for item := range strings.SplitSeq(strings.TrimSuffix(string(output), "\x00"), "\x00") {
		if item != "" && !strings.Contains(item, "\n") {
			item += "\ntrue"
		}
		list.WriteString(strings.Replace(item, "\n", "=", 1) + "\n")
	}
	return list.String(), err
}

var samples = []string{
	"", "[a]\nb=c", "\ufeff[Core] Bare\r\n\tX-1 = two  words ; note\r\n", "[a \"B.\\\"c\\x\"]d=\" e#\" f\n[A.B]c=\n",
	"[a]b=c\\\n[d]e=f\n", "[a]b=c # \\\n[d]e=f\n", "[a]b=\\n\\t\\b\\\\\\\"\n", "[a][b]c\n#[d]\n;e\n", "[a]b=c\\",
	"[a", "[a]b c", "[a]b=\"c\nd\"", "[a]b=\\x", "[a]1=b", "[a \"b\" ]c", "[]a", "[a]b;c",
}

func TestParseAgreesWithGit(t *testing.T) {
	for _, text := range samples {
		want, gitErr := gitList(text)
		settings, err := Parse(text)
		if (err == nil) != (gitErr == nil) {
			t.Errorf("%q: got %v, and git %v", text, err, gitErr)
		}
		if got, _ := gitList(Format(settings)); err == nil && got != want {
			t.Errorf("%q: got %q; want %q", text, got, want)
		}
	}
}

func FuzzFormatUndoesParse(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settings, _ := Parse(text)
		again, err := Parse(Format(settings))
		if diff := cmp.Diff(settings, again); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	})
}

func newHome(t *testing.T) (home string, environ []string) {
	home = t.TempDir()
	for name, text := range map[string]string{
		".gitconfig": `[user]
			name = "Pat \"P\" Doe"
			email = pat@example.org
			signingKey = hidden
			[core]
			autocrlf
			excludesFile = ~/ignore
			sshCommand = hidden
			[init]
			defaultBranch = trunk
			[push]
			default = hidden
			[filter "lfs"]
			clean = hidden
			[credential]
			helper = hidden
			[http]
			extraHeader = hidden
			[url "https://hidden@example.org"]
			insteadOf = https://example.org
			[includeIf "gitdir:job/"]
			path = job.conf`,
		"stale/.git": "gitdir: /gone",
		"job.conf":   "[user]\nemail = pat@job.example.org", "ignore": "*.swp\n", ".config/git/attributes": "*.png binary\n",
		"job/.git/HEAD": "ref: refs/heads/main\n", "job/.git/objects/x": "", "job/.git/refs/x": "", "job/.git/config": "[core]\nfilemode = false",
	} {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return home, []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=/elsewhere"}
}

func TestForGuest(t *testing.T) {
	home, environ := newHome(t)
	for name, c := range map[string]struct{ dir, path, email string }{
		"in a repository": {filepath.Join(home, "job"), os.Getenv("PATH"), "pat@job.example.org"},
		"no workspace":    {"", os.Getenv("PATH"), "pat@example.org"},
		"stale worktree":  {filepath.Join(home, "stale"), os.Getenv("PATH"), "pat@example.org"},
		"no git":          {home, home, "pat@example.org"},
	} {
		var guest Guest
		t.Run(name, func(t *testing.T) {
			t.Setenv("PATH", c.path)
			var err error
			if guest, err = ForGuest(t.Context(), c.dir, environ); err != nil {
				t.Fatal(err)
			}
		})
		list, err := gitList(guest.Config)
		if err != nil || strings.Contains(list, "hidden") || strings.Contains(list, "filemode") || strings.Contains(list, home) {
			t.Errorf("%s: %v\n%s", name, err, list)
		}
		for _, want := range []string{
			`user.name=Pat "P" Doe`, "user.email=" + c.email, "core.autocrlf=true", "init.defaultbranch=trunk",
			"safe.directory=*", "push.default=current", "branch.autosetupmerge=false", "filter.lfs.required=true",
		} {
			if !strings.Contains(list, want+"\n") {
				t.Errorf("%s: no %s in\n%s", name, want, list)
			}
		}
		if guest.Ignore != "*.swp\n" || guest.Attributes != "*.png binary\n" {
			t.Errorf("%s: ignore %q, attributes %q", name, guest.Ignore, guest.Attributes)
		}
	}
}
