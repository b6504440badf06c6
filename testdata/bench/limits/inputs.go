//go:build linux

package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"acq/drivers/images/imagetest"
)

const (
	kitHeader = "schemaVersion: hybrid/v1\nkind: mixin\nname: k\ndisplayName: K\ndescription: A kit.\n"
	localKit  = "kit \"k\" { source = \"./k\" }\n"
	gitKit    = "kit \"k\" { source = \"git+file://DIR/k#ref=main\" }\n"
	commitKit = "cd k; git init -q -b main; git add .; git commit -qm First"
	// twoThousand is a for_each.
	twoThousand = "for_each = flatten([for a in range(2) : [for b in range(1000) : \"${a}-${b}\"]])\n"
)

// each repeats text, with # as its number.
func each(times int, text string) string {
	var all strings.Builder
	for i := range times {
		all.WriteString(strings.ReplaceAll(text, "#", strconv.Itoa(i)))
	}
	return all.String()
}

// fill repeats text to just below the limit on a file.
func fill(text string) string { return strings.Repeat(text, (4<<20-500)/len(text)) }

// doubling gives 60 lines, in each of which @ is the number of the one before.
func doubling(line string) (all string) {
	for i := range 60 {
		all += strings.NewReplacer("#", strconv.Itoa(i+1), "@", strconv.Itoa(i)).Replace(line)
	}
	return all
}

const configFile = "../home/.config/acq/config.yaml"

func sandbox(body string) string { return "sandbox \"s\" {\ntier = \"strict\"\n" + body + "\n}\n" }

// project takes sandbox.hcl, and then more files as pairs of name and text.
func project(command, text string, more ...string) input {
	in := input{command: command, files: map[string]string{"sandbox.hcl": text, configFile: "backend: local"}}
	for pair := range slices.Chunk(more, 2) {
		in.files[pair[0]] = pair[1]
	}
	return in
}

func (in input) after(script string) input {
	in.prepare = script
	return in
}

func value(expression string) input {
	return project("validate", "locals {\nk = range(1000)\ns = format(\"%100000s\", \"\")\nv = "+expression+"\n}\n")
}

func kit(command, text, fields string) input {
	return project(command, text, "k/spec.yaml", kitHeader+fields)
}

func config(text string) input {
	return project("plan", sandbox(""), configFile, text)
}

// entries packs the start of an archive, which repeats an entry that has size bytes of zeros.
func entries(times int, header tar.Header) []byte {
	var entry bytes.Buffer
	if err := tar.NewWriter(&entry).WriteHeader(&header); err != nil {
		panic(err)
	}
	entry.Write(make([]byte, min(header.Size, 8<<20)))
	batch := max(1, min(times, 8<<20/entry.Len()))
	return bytes.Repeat(imagetest.Gzip(bytes.Repeat(entry.Bytes(), batch)), times/batch)
}

func image(layer []byte) input {
	in := project("apply --auto-approve", sandbox(`image = "IMAGE"`))
	in.layer = layer
	return in
}

func agent(tarball []byte) input {
	in := project("apply --auto-approve", sandbox(`agent = "claude"`))
	in.tarball = tarball
	return in
}

// A refusal is an input that is past a limit, and what acq is to say of it.
type refusal struct {
	name, says string
	input      func() input
}

func refusals() []refusal {
	const expands, tooLarge, kitTooLarge = "expand past the limit", "image is too large", "256 MiB and 20,000 files"
	pairs := func(body string) string { return "[for a in local.k : [for b in local.k : " + body + "]]" }
	expression := func(name, text string) refusal { return refusal{name, expands, func() input { return value(text) }} }
	doubled := func(name, first, line string) refusal {
		return expression(name, "local.v60\nv0 = "+first+"\n"+doubling(line))
	}
	return []refusal{
		{"a file of 1 GiB", "4 MiB", func() input { return project("validate", "").after("truncate -s 1G sandbox.hcl") }},
		{"4 MiB of [", "64 levels", func() input { return value(fill("[")) }},
		{"4 MiB of 1,", "1,000,000 words", func() input { return value("[" + fill("1,") + "]") }},
		{"4 MiB of heredoc", "10,000 lines", func() input { return value("<<E\n" + fill("a line of text\n") + "E") }},
		{"a lockfile of 4 MiB of [", "64 levels", func() input { return project("validate", sandbox(""), "sandbox.lock.hcl", "a = "+fill("[")) }},
		{"100,000 sandbox blocks", "2,000 sandboxes", func() input { return project("validate", each(100_000, "sandbox \"s#\" {}\n")) }},
		{"100,000 sandboxes by for_each", "2,000 sandboxes", func() input {
			return project("validate", sandbox(`for_each = flatten([for a in range(100) : [for b in range(1000) : "${a}-${b}"]])`))
		}},
		{"2,000 sandboxes of 20,000 hosts", "10 million", func() input {
			return kit("validate", localKit+sandbox(twoThousand+"kits = [kit.k]"), "caps: {network: {allow: ["+each(20_000, "h#.example.org,")+"]}}")
		}},
		expression("nested for", pairs("[for c in local.k : c]")),
		expression("nested for, making text", pairs(`"${a + 1}-${b + 1}"`)),
		expression("nested for, with format", pairs(`format("%s-%s", a + 1, b + 1)`)),
		expression("nested for, with length", pairs("length(local.k)")),
		expression("nested range", pairs("range(1000)")),
		expression("setproduct", "setproduct(local.k, local.k, local.k)"),
		expression("setproduct of sets", "setproduct(toset(local.k), toset(range(100)))"),
		expression("format's width", `format("%9999999999s", "")`),
		expression("a template's loops", `"%{for a in local.k}%{for b in local.k}${local.s}%{endfor}%{endfor}"`),
		expression("a long pattern", `regexall(" {1,1000}x", local.s)`),
		doubled("lists that double", "1", "v# = [local.v@, local.v@]\n"),
		doubled("strings that double", `"x"`, "v# = \"${local.v@}${local.v@}\"\n"),
		expression("jsondecode, deep", `jsondecode(replace(local.s, " ", "["))`),
		expression("jsondecode, long", `jsondecode("[${replace(local.s, " ", "1,1,1,1,1,1,1,")}1]")`),
		expression("yamldecode, aliases", "yamldecode(<<E\na0: &a0 1\n"+doubling("a#: &a# [*a@, *a@]\n")+"E\n)"),

		{"spec.yaml, aliases", "aliases expand", func() input {
			return kit("validate", localKit, "commands: [&c {phase: install, command: ["+each(10_000, "a,")+"]}"+each(10_000, ", *c")+"]")
		}},
		{"spec.yaml, 4 MiB of a,", "500,000 keys", func() input { return kit("validate", localKit, "x: {"+fill("a,")+"}") }},
		{"spec.yaml, deep", "64 levels", func() input { return kit("validate", localKit, "x: "+each(400_000, "[")) }},
		{"config.yaml, aliases", "one or more words", func() input {
			return config("a0: &a0 x\n" + doubling("a#: &a# [*a@, *a@]\n") + "backend: *a60")
		}},
		{"config.yaml, 4 MiB of a,", "500,000 keys", func() input { return config("x: {" + fill("a,") + "}") }},

		{"a kit of 20,001 files", kitTooLarge, func() input {
			return kit("validate", localKit, "files:\n"+each(20_001, "- {path: /f#, mode: '0644', content: x}\n"))
		}},
		{"a kit of 3 files of 128 MiB", kitTooLarge, func() input {
			return kit("validate", localKit, "files:\n"+each(3, "- {path: /f#, mode: '0644', source: files/f#}\n")).
				after("mkdir k/files; for i in 0 1 2; do echo $i >k/files/f$i; truncate -s 128M k/files/f$i; done")
		}},
		{"a trigger of 1 GiB", kitTooLarge, func() input {
			return project("validate", "kit \"k\" {\ninstall {\ncommand = [\"true\"]\ntriggers = [\"big\"]\n}\n}").after("truncate -s 1G big")
		}},
		{"a git kit of 10^9 files", kitTooLarge, func() input {
			return kit("lock", gitKit, "").after(treeBomb("100644 blob $(git hash-object -w spec.yaml)"))
		}},
		{"a git kit of 10^9 folders", "100,000 folders", func() input { return kit("lock", gitKit, "").after(treeBomb("040000 tree $(git mktree </dev/null)")) }},
		{"a git kit of 300 times 1 MiB", kitTooLarge, func() input {
			return kit("lock", gitKit, "").after("truncate -s 1M" + each(300, " k/f#") + "; " + commitKit)
		}},
		{"a git kit with a file of 257 MiB", kitTooLarge, func() input {
			return kit("lock", gitKit, "").after("truncate -s 257M k/f; " + commitKit + "; git gc -q")
		}},

		{"a layer with a file of 1 TiB", tooLarge, func() input { return image(entries(1, tar.Header{Name: "f", Size: 1 << 40})) }},
		{"a layer of 4 GiB", tooLarge, func() input { return image(entries(512, tar.Header{Name: "f", Size: 8 << 20})) }},
		{"a layer of 1 million files", tooLarge, func() input { return image(entries(1<<20, tar.Header{Name: "f"})) }},
		{"an agent with a file of 1 TiB", "2G", func() input { return agent(entries(1, tar.Header{Name: "package/f", Size: 1 << 40})) }},
		{"an agent of 4 GiB", "2G", func() input { return agent(entries(512, tar.Header{Name: "package/f", Size: 8 << 20})) }},
		{"an agent of 1 million files", "100,000 files", func() input { return agent(entries(1<<20, tar.Header{Name: "package/f"})) }},
	}
}

// treeBomb commits nine trees, each of which lists the one before ten times.
func treeBomb(leaf string) string {
	return `cd k; git init -q; entry="` + leaf + `"
for level in $(seq 9); do entry="040000 tree $(for i in $(seq 10); do printf '%s\t%s\n' "$entry" $i; done | git mktree)"; done
git branch main "$(git commit-tree -m First "${entry##* }")"`
}

// A growth is measured at each of its sizes and at ten times that. The first is a usual one, and the last leads near the limit.
type growth struct {
	name  string
	sizes []int
	build func(size int) input
}

func (g growth) input(size int) func() input { return func() input { return g.build(size) } }

func growths() []growth {
	const body = "kits = [kit.k]\nallow = [\"a.example.org\"]\nworkspace {}\nport \"web\" { guest = 80 }\n"
	withKit := sandbox("kits = [kit.k]")
	files := func(count int) string {
		return "files:\n" + each(count, "- {path: /opt/k/f#, mode: '0644', source: files/f#}\n")
	}
	manyFiles := func(text string, count int) input {
		in := kit("plan", text+withKit, files(count))
		for i := range count {
			in.files[fmt.Sprint("k/files/f", i)] = fmt.Sprintln(i)
		}
		return in
	}
	return []growth{
		{"sandbox.hcl, KiB", []int{4, 400}, func(size int) input {
			return project("plan", sandbox("")+"locals {\n"+each(size*1024/56, "  value_# = \"some text that is about this long\"\n")+"}\n")
		}},
		{"sandboxes", []int{3, 200}, func(size int) input {
			return kit("plan", localKit+each(size, "sandbox \"s#\" {\n"+body+"}\n"), "environment: {A: b}")
		}},
		{"hosts", []int{20, 5000}, func(size int) input {
			return project("plan", sandbox("allow = ["+each(size, "\"h#.example.org\",\n")+"]"))
		}},
		{"variables", []int{10, 2000}, func(size int) input { return kit("plan", localKit+withKit, "environment:\n"+each(size, "  A#: b\n")) }},
		{"kits", []int{3, 500}, func(size int) input {
			return project("plan", each(size, "kit \"k#\" {\ninstall { command = [\"true\"] }\n}\n")+sandbox("kits = ["+each(size, "kit.k#,")+"]"))
		}},
		{"kit commands", []int{5, 1000}, func(size int) input {
			return kit("plan", localKit+withKit, "commands:\n"+each(size, "- {phase: install, command: [echo, '#']}\n- {phase: startup, background: true, command: [echo, '#']}\n"))
		}},
		{"kit files", []int{20, 1999}, func(size int) input { return manyFiles(localKit, size) }},
		{"git kit files", []int{20, 1000}, func(size int) input { return manyFiles(gitKit, size).after(commitKit + `; cd ..; "$ACQ" lock`) }},
		{"kit MiB", []int{1, 25}, func(size int) input {
			return kit("plan", localKit+withKit, files(1)).after(fmt.Sprintf("mkdir k/files; truncate -s %dM k/files/f0", size))
		}},
		{"lock entries", []int{5, 2000}, func(size int) input {
			return project("plan", sandbox(""), "sandbox.lock.hcl",
				"format_version = 2\n"+each(size, "image \"example.org/i#:1\" {\n  digest = \"sha256:"+strings.Repeat("0", 64)+"\"\n}\n"))
		}},
	}
}
