package project_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"acq/kits/gitkit"
	"acq/spec/hostpath"
	"acq/spec/project"
	"acq/spec/reach"
)

func (f *fixture) review(source string) *project.Reviewed {
	f.Helper()
	f.write(project.FileName, source)
	reviewed, err := project.Review(f.Context(), f.Options, hostpath.Tree{Root: f.Dir, Files: os.DirFS(f.Dir)}, []string{"msb", "local"})
	if f.must(err); reviewed.Project == nil {
		f.Fatal(reviewed.Errors)
	}
	return reviewed
}

// reachChanges words each change as its sign, kind and subject.
func (f *fixture) reachChanges(before, after *project.Reviewed) string {
	var words []string
	comparer := reach.Comparer{IsVM: func(driver string) bool { return driver == "msb" }}
	for _, difference := range comparer.Compare(before.Sandboxes, after.Sandboxes, after.Moves) {
		for _, change := range difference.Changes {
			sign := map[reach.Effect]string{reach.Widens: "+", reach.Narrows: "-", reach.Neutral: "~"}[change.Effect]
			words = append(words, strings.TrimSpace(sign+string(change.Kind)+" "+strings.Replace(change.Subject, f.Dir, ".", 1)))
			if after.Place(difference.Name, change).Filename == "" {
				f.Errorf("%v has no place", change)
			}
		}
	}
	return strings.Join(words, ", ")
}

func TestReachIsComparedByMeaning(t *testing.T) {
	const strict, balanced, open = "tier = \"strict\"\n", "tier = \"balanced\"\n", "tier = \"open\"\n"
	allow := func(rules string) string { return strict + "allow = [" + rules + "]\n" }
	mount := func(path, mode, private string) string {
		return fmt.Sprintf("workspace {\npath = %q\nmode = %q\nprivate = [%s]\n}\n", path, mode, private)
	}
	image := func(name, digit string) string {
		return fmt.Sprintf("image = \"%s@sha256:%s\"", name, strings.Repeat(digit, 64))
	}
	const secrets = `
		secret "one" {
			env   = "A"
			hosts = ["*.example.org"]
		}
		secret "two" {
			env   = "A"
			hosts = ["*.example.org"]
		}
	`
	for _, c := range []struct{ before, after, want string }{
		{allow(`"a.example.org"`), allow(`"A.example.org:443"`), ""},
		{allow(`"a.example.org"`), allow(`"*.example.org"`), "+host *.example.org:443"},
		{allow(`"*.example.org"`), allow(`"*.example.org", "*.a.example.org", "example.org"`), ""},
		{allow(`"*.example.org"`), allow(`"a.b.example.org"`), "-host *.example.org:443"},
		{allow(`"*.example.org"`), allow(`"*.example.org", "badexample.org", "example.org:22"`), "+host badexample.org:443, +host example.org:22"},
		{allow(`"example.org"`), allow(`"*.example.org"`), "+host *.example.org:443"},
		{allow(`"192.0.2.0/24", "2001:db8::/32"`), allow(`"192.0.2.7", "2001:db8::1"`), "-host 192.0.2.0/24:443, -host [2001:db8::/32]:443"},
		{allow(`"192.0.2.0"`), allow(`"192.0.2.0/31"`), "+host 192.0.2.0/31:443"},
		{allow(`"*.example.org"`), allow(`"*.example.org"`) + `allow_private = ["a.example.org"]`, "+private_host a.example.org:443"},
		{strict + `allow_private = ["a.example.org"]`, allow(`"a.example.org"`), "-private_host a.example.org:443"},
		{strict, balanced, "+tier"},
		{balanced, open, "+tier"},
		{balanced, allow(`"api.github.com"`), "-tier"},
		{open, balanced + `allow = ["example.org"]`, "-tier"},
		{open, open + `allow = ["100.64.0.1"]`, "+host 100.64.0.1:443"},
		{open, open + `allow_private = ["example.org"]`, "+private_host example.org:443"},
		{open, open + "secrets = [secret.one]", "+secret one"},
		{open + "secrets = [secret.one]", open + "secrets = [secret.two]", "+secret two, -secret one"},
		{mount(".", "ro", ""), mount(".", "rw", ""), "+mount ."},
		{mount(".", "clone", ""), mount(".", "ro", ""), "+mount ."},
		{mount(".", "rw", `"sub"`), mount(".", "clone", ""), "-mount ."},
		{mount(".", "rw", `"sub"`), mount(".", "rw", ""), "+mount ./sub"},
		{mount(".", "rw", `"sub"`), mount(".", "rw", `"sub/a"`), "+mount ./sub"},
		{mount(".", "rw", "") + mount("sub", "ro", ""), mount(".", "rw", ""), "+mount ./sub"},
		{mount(".", "rw", ""), mount("sub", "rw", ""), "-mount ."},
		{mount(".", "rw", ""), mount(".", "rw", "") + mount(".git/hooks", "rw", ""), "+mount ./.git/hooks"},
		{mount(".", "clone", ""), mount(".", "clone", "") + mount("sub", "clone", ""), "+mount ./sub"},
		{`isolation = "vm"`, `driver = "msb"`, "+isolation, -driver"},
		{`driver = "msb"`, "", "+driver"},
		{"", `driver = "local"`, "+driver"},
		{`driver = "local"`, `isolation = "vm"`, "-isolation, ~driver"},
		{"host_port \"a\" { host = 1 }", "host_port \"b\" {\nhost = 1\nguest = 2\n}", ""},
		{"host_port \"a\" { host = 1 }", "host_port \"a\" {\nhost = 2\nguest = 1\n}", "+host_port 2, -host_port 1"},
		{image("example.org/app:1", "a"), image("example.org/app:1", "b"), "+image"},
		{image("example.org/app:1", "a"), image("example.org/app:one", "a"), "~image"},
		{image("example.org/app:1", "a"), `image = "example.org/app:1"`, "+image"},
		{`image = "example.org/app:1"`, image("example.org/app:1", "a"), "+image"},
		{"", "cpus = 2\nenv = { A = 1 }", ""},
	} {
		f := newFixture(t, "")
		f.write("sub/file", "")
		if got := f.reachChanges(f.review(secrets+inSandbox(c.before)), f.review(secrets+inSandbox(c.after))); got != c.want {
			t.Errorf("from\n%s\nto\n%s\ngot %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

func TestReachFollowsRenames(t *testing.T) {
	const moved = "moved {\nfrom = sandbox.old\nto = sandbox.new\n}"
	box := func(name, keys string) string {
		return fmt.Sprintf("sandbox %q {\ntier = \"strict\"\nfor_each = toset([%s])\n}\n", name, keys)
	}
	f := newFixture(t, "")
	before := f.review(box("old", `"a"`))
	same(t, f.reachChanges(before, f.review(box("new", `"a"`))), "+sandbox, ~tier, -sandbox")
	same(t, f.reachChanges(before, f.review(box("new", `"a"`)+moved)), "~sandbox")
	same(t, f.reachChanges(before, f.review(box("new", `"a", "b"`)+moved)), "~sandbox, +sandbox, ~tier")

	const wide = "tier = \"strict\"\nssh_agent = true\n"
	before = f.review("sandbox \"a\" { tier = \"strict\" }\nsandbox \"old\" {\n" + wide + "}\n")
	joined := "sandbox \"new\" {\n" + wide + "}\n" + moved + "\nmoved {\nfrom = sandbox.a\nto = sandbox."
	for target, refused := range map[string]bool{"old": false, "new": true} {
		after := f.review(joined + target + "\n}\n")
		same(t, f.reachChanges(before, after), "~sandbox, +ssh_agent, ~sandbox")
		same(t, strings.Contains(after.Errors.Error(), "Duplicate move"), refused)
	}
}

func TestTheLockedAgentAndImageAreReach(t *testing.T) {
	const claude, image = `agent = "claude"`, `image = "example.org/app:1"`
	entry := claudeEntry("1.0.0", anyHash)
	for _, c := range []struct{ before, beforeLock, after, afterLock, want string }{
		{"", "", claude, entry, "+host locked.example.org:443, +agent claude"},
		{claude, entry, "", "", "-host locked.example.org:443, -agent claude"},
		{claude, entry, claude, entry, ""},
		{claude, entry, claude, claudeEntry("1.0.1", anyHash), "+agent claude"},
		{claude, entry, claude, strings.Replace(entry, "AAAA", "BBBB", 1), "+agent claude"},
		{claude, entry, claude, strings.Replace(entry, `"]`, `", "b.example.org"]`, 1), "+host b.example.org:443"},
		{`image = "host"`, "", "image = \"host\"\nagent = \"kiro\"", `agent "kiro" { hosts = [] }`, "+agent kiro"},
		{image, `image "example.org/app:1" { unpinned = true }`, image, `image "example.org/app:1" { digest = "sha256:` + strings.Repeat("a", 64) + `" }`, "+image"},
	} {
		f := newFixture(t, "")
		review := func(body, lock string) *project.Reviewed {
			f.write(project.LockFileName, "format_version = 2\n"+lock)
			return f.review(inSandbox("tier = \"strict\"\n" + body))
		}
		same(t, f.reachChanges(review(c.before, c.beforeLock), review(c.after, c.afterLock)), c.want)
	}
}

func TestTheLockedHostsOfATierAreReach(t *testing.T) {
	f := newFixture(t, "")
	f.write(project.LockFileName, "format_version = 1\ntier \"balanced\" { hosts = [\"a.example.org\"] }")
	before := f.review(inSandbox(""))
	f.write(project.LockFileName, strings.Replace(f.lockText(), `"]`, `", "b.example.org"]`, 1))
	same(t, f.reachChanges(before, f.review(inSandbox(""))), "+host b.example.org:443")
}

func TestThePastHasItsSubmodulesAndLacksWhatWasNotCommitted(t *testing.T) {
	const source = `
		kit "sub" { source = "./kits/a" }
		kit "made" {
			file "/made" { source = "made/file" }
		}
		sandbox "box" {
			kits = [kit.sub, kit.made]
			workspace { path = "made" }
		}
	`
	f := newFixture(t, source)
	publish := func(host string) {
		f.write("kits/a/spec.yaml", kitSpec("a", "caps: {network: {allow: ["+host+"]}}"))
		f.commit("kits")
	}
	publish("a.example.org")
	f.commit(".")
	publish("b.example.org")
	f.write("made/file", "")

	revision, err := gitkit.OpenRevision(t.Context(), f.Dir, "main", f.Environ)
	f.must(err)
	past, err := project.ReviewPast(t.Context(), f.Options, hostpath.Tree{Root: f.Dir, Files: revision})
	f.must(revision.Close())
	f.must(err)
	f.must(past.Errors.Err())
	same(t, f.reachChanges(past, f.review(source)), "+host b.example.org:443, -host a.example.org:443")
}
