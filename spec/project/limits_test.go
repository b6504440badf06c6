package project_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"acq/spec"
)

// doubling returns locals in which each is built from two copies of the one before.
func doubling(first, next string) string {
	lines := []string{"locals {", "v0 = " + first}
	for i := 1; i < 60; i++ {
		lines = append(lines, fmt.Sprintf("v%d = %s", i, strings.ReplaceAll(next, "@", fmt.Sprintf("local.v%d", i-1))))
	}
	return strings.Join(lines, "\n") + "\n}\n"
}

func TestLimitsRefuseQuickly(t *testing.T) {
	const expands = "expand past the limit"
	local := func(expression string) string {
		return "locals {\nk = range(1000)\ns = format(\"%100000s\", \"\")\nv = " + expression + "\n}\n"
	}
	for name, c := range map[string][2]string{
		"file size":       {strings.Repeat("#\n", 2<<20+1), "4 MiB"},
		"brackets":        {local(strings.Repeat("[", 3<<20)), "64 levels"},
		"blocks":          {strings.Repeat("a {\n", 65), "64 levels"},
		"templates":       {local(strings.Repeat(`"${`, 1<<20)), "64 levels"},
		"directives":      {local(`"` + strings.Repeat("%{if true}", 1<<18)), "64 levels"},
		"negations":       {local(strings.Repeat("!", 3<<20) + "true"), "4096 operators"},
		"sums":            {local(strings.Repeat("1+", 1<<20) + "1"), "4096 operators"},
		"sandboxes":       {inSandbox(`for_each = flatten([for a in range(3) : [for b in range(667) : "${a}-${b}"]])`), "2,000 sandboxes"},
		"nested for":      {local("[for a in local.k : [for b in local.k : [for c in local.k : c]]]"), expands},
		"filtered for":    {local("[for a in local.k : [for b in local.k : [for c in local.k : c if false]]]"), expands},
		"failing for":     {local("[for a in local.k : [for b in local.k : [for c in local.k : c.x]]]"), expands},
		"nested range":    {local("[for a in range(999) : [for b in range(999) : length(range(999))]]"), expands},
		"caught by try":   {local("try([for a in local.k : [for b in local.k : local.k]], 1)"), expands},
		"template for":    {local(`"%{for a in local.k}%{for b in local.k}${local.s}%{endfor}%{endfor}"`), expands},
		"doubled list":    {doubling("1", "[@, @]"), expands},
		"doubled string":  {doubling(`"x"`, `"${@}${@}"`), expands},
		"doubled concat":  {doubling("[1]", "concat(@, @)"), expands},
		"doubled tolist":  {doubling("[1]", `tolist(flatten([@, @]))`), expands},
		"doubled branch":  {doubling("[1]", `true ? flatten([@, @]) : []`), expands},
		"doubled sort":    {doubling(`["a"]`, `flatten([sort(@), @])`), expands},
		"doubled set":     {doubling(`["a"]`, `flatten([for x in toset(@) : ["${x}a", "${x}b"]])`), expands},
		"squared number":  {doubling("10", "@ * @"), expands},
		"huge exponent":   {local(`"x${1e600000000}"`), expands},
		"huge remainder":  {local(`"1e600000000" % 7`), expands},
		"huge as text":    {local(`format("%d", "1e600000000")`), expands},
		"setproduct":      {local("setproduct(local.k, local.k, local.k)"), expands},
		"format width":    {local(`format("%9999999999s", "")`), expands},
		"indent":          {local(`indent(9999999999, "a\nb")`), expands},
		"replace":         {local(`replace(local.s, " ", local.s)`), expands},
		"join":            {local(`join(local.s, split("", local.s))`), expands},
		"mixed list":      {local(`tolist(flatten([for a in range(30) : [for b in local.k : [b, "x"]]]))`), expands},
		"digits":          {local(strings.Repeat("9", 3<<20)), "300 digits"},
		"many blocks":     {fleet(40_000, false), "2,000 sandboxes"},
		"yaml aliases":    {local(`yamldecode("a0: &a0 1\n%{for i in range(60)}a${i+1}: &a${i+1} [*a${i}, *a${i}]\n%{endfor}")`), expands},
		"deep json":       {local(`jsondecode(replace(local.s, " ", "["))`), expands},
		"dense list":      {local("[" + strings.Repeat("1,", 1<<20) + "]"), "1,000,000 words"},
		"long heredoc":    {local("<<E\n" + strings.Repeat("a line\n", 50_000) + "E"), "10,000 lines"},
		"long path":       {inSandbox(`workspace { path = format("%5000s", "") }`), "4095 bytes"},
		"set product":     {local("setproduct(toset(local.k), toset(range(100)))"), expands},
		"close numbers":   {local("toset(flatten([for a in range(5) : [for b in local.k : 1e15 + a * 1000 + b]]))"), expands},
		"long pattern":    {local(`[for a in local.k : replace(local.s, "/ {1,1000}x/", "")]`), expands},
		"shared hosts":    {local("1") + inKit(`allow = flatten([for a in range(11) : [for b in local.k : "h${a}-${b}.org"]])`) + inSandbox("for_each = local.k\nkits = [kit.k]"), "10 million"},
		"costly default":  {"variable \"v\" { type = object({a = optional(any, [for a in " + thousand + " : [for b in " + thousand + " : " + thousand + "]])}) }", expands},
		"large instances": {local("1") + inSandbox("for_each = local.k\nallow = flatten([for a in range(50) : [for b in local.k : \"h${a}-${b}.example.org\"]])"), expands},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c[0])
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			start := time.Now()
			f.refuses(c[1])
			runtime.ReadMemStats(&after)
			t.Logf("%v, %d MB allocated", time.Since(start), (after.TotalAlloc-before.TotalAlloc)>>20)
			// Unlike time, the memory that is taken from the system does not depend on the machine's load.
			if grown := (after.Sys - before.Sys) >> 20; grown > 500 {
				t.Errorf("the process grew by %d MB", grown)
			}
		})
	}
}

var thousand = "[" + strings.Repeat("1,", 1000) + "]"

func fleet(sandboxes int, forEach bool) string {
	const body = "kits = [kit.k]\nallow = [\"a.example.org\"]\nworkspace {}\nport \"web\" { guest = 80 }\n"
	text := inKit(`file "/a" { content = "a" }`)
	if forEach {
		return text + fmt.Sprintf("locals {\nall = toset(flatten([for a in range(%d) : [for b in range(10) : \"${a}-${b}\"]]))\n"+
			"cpus = { for key in local.all : key => 2 }\n}\n", sandboxes/10) +
			inSandbox("for_each = local.all\ncpus = lookup(local.cpus, each.key, 1)\nenv = { N = local.cpus[each.key] }\n"+body)
	}
	var blocks strings.Builder
	for i := range sandboxes {
		fmt.Fprintf(&blocks, "sandbox \"s%d\" {\n%s}\n", i, body)
	}
	return text + blocks.String()
}

func TestWorkGrowsLinearlyUpToTheLimit(t *testing.T) {
	for _, forEach := range []bool{false, true} {
		allocations := func(sandboxes int) float64 {
			f := newFixture(t, fleet(sandboxes, forEach))
			return testing.AllocsPerRun(1, func() { same(t, len(f.load().Sandboxes), sandboxes) })
		}
		if ratio := allocations(spec.MaxSandboxes) / allocations(spec.MaxSandboxes/10); ratio > 13 {
			t.Errorf("with for_each %t, ten times the sandboxes take %.0f times the allocations", forEach, ratio)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, c := range [][2]string{
		{"small", fleet(1, false)}, {"full", fullExample(b)},
		{"200", fleet(200, false)}, {"2000", fleet(2000, false)}, {"200 by for_each", fleet(200, true)}, {"2000 by for_each", fleet(2000, true)},
	} {
		b.Run(c[0], func(b *testing.B) {
			f := newFixture(b, c[1])
			f.must(f.load().WriteLock())
			for b.Loop() {
				f.load()
			}
		})
	}
}
