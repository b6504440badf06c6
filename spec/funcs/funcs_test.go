package funcs_test

import (
	"strings"
	"testing"

	"acq/spec/diag"
	"acq/spec/expr"
	"acq/spec/hclfile"
)

// evaluate goes through the evaluator, so that its metering is shown to leave results as they are.
func evaluate(source string) (string, error) {
	var problems diag.List
	text := ""
	if expression, ok := hclfile.ParseExpression("test", "jsonencode("+source+")", &problems); ok {
		text, _ = expr.NewScope(&problems).Eval("test", expression).Text()
	}
	return text, problems.Err()
}

func TestResults(t *testing.T) {
	for _, c := range [][2]string{
		{`[length("héllo"), length([1]), length({a = 1, b = 2}), length(toset([1, 1])), length([[1, 2]]...)]`, `[5,1,2,1,2]`},
		{`[lookup({a = 1}, "a"), lookup(tomap({a = 1}), "a", 2), lookup({}, "b", null), lookup(tomap({a = 1}), "b", 3)]`, `[1,1,null,3]`},
		{`coalesce(null, "", "b")`, `"b"`},
		{`[index(["a", "b"], "b"), one([]), one(["a"]), sum([1, "2.5"])]`, `[1,null,"a",3.5]`},
		{`[alltrue([]), alltrue([true, false]), anytrue([]), anytrue([false, "true"])]`, `[true,false,false,true]`},
		{`[distinct(["b", "a", "b"]), distinct([])]`, `[["b","a"],[]]`},
		{`transpose({a = ["1", "2"], b = ["2"]})`, `{"1":["a"],"2":["a","b"]}`},
		{`[replace("a.b", ".", "-"), replace("ab12", "/([0-9]+)/", "[$1]"), replace("a/b", "/", "_")]`, `["a-b","ab[12]","a_b"]`},
		{`[startswith("ab", "a"), endswith("ab", "a"), strcontains("abc", "b")]`, `[true,false,true]`},
		{`[basename("/a/b.c"), dirname("/a/b.c"), urlencode("a b"), urldecode("a%20b")]`, `["b.c","/a","a+b","a b"]`},
		{`[base64encode("é"), base64decode("w6k="), substr(sha256("abc"), 0, 8), substr(md5("abc"), 0, 8)]`, `["w6k=","é","ba7816bf","90015098"]`},
		{`[cidrhost("10.1.2.3/16", 258), cidrhost("fd00::/120", -1), cidrsubnet("10.0.0.0/8", 4, 3), cidrnetmask("10.0.0.0/12")]`, `["10.1.1.2","fd00::ff","10.48.0.0/12","255.240.0.0"]`},
		{`[yamldecode("a: &x [1]\nb: *x"), yamlencode({a = [1]})]`, `[{"a":[1],"b":[1]},"\"a\":\n- 1\n"]`},
		{`[contains(["a", null], "a"), contains(toset([1]), "1"), contains([], 1), matchkeys(["a", "b", "c"], [1, 2, 1], [1, 1])]`, `[true,false,false,["a","c"]]`},
		{`[cidrsubnets("10.1.0.0/16", 4, 4, 8, 4), cidrsubnets("fd00::/56", 16), cidrsubnets("10.0.0.0/8")]`, `[["10.1.0.0/20","10.1.16.0/20","10.1.32.0/24","10.1.48.0/20"],["fd00::/72"],[]]`},
		{`[for inner in ["10.1.2.3", "10.1.0.0/16", "10.0.0.0/7", "11.0.0.1"] : cidrcontains("10.0.0.0/8", inner)]`, `[true,true,false,false]`},
		{`uuidv5("dns", "www.example.com")`, `"2ed6657d-e927-568b-95e1-2665a8aea6a2"`},
		{`"${7}/${-0}/${-7}/${1e10}/${0.5}"`, `"7/-0/-7/10000000000/0.5"`},
		{`timecmp("2026-01-01T01:00:00+02:00", "2026-01-01T00:00:00Z")`, `-1`},
		{`[try({}.a, "no"), can(tonumber("x"))]`, `["no",false]`},
		{`[format("%s-%03d", "1e23456", 7), formatlist("%s:%d", ["a", "b"], 22), max([1, 3]...)]`, `["1e23456-007",["a:22","b:22"],3]`},
		{`[{a = 1}, {a = 2}][*].a`, `[1,2]`},
		{`{for k, v in {a = 1, b = 1} : v => k...}`, `{"1":["a","b"]}`},
		{`"%{for x in [1, 2]}%{if x > 1}, %{endif}${x}%{endfor}"`, `"1, 2"`},
		{`length(true ? [for i in range(100) : i] : [])`, `100`},
		{`length(distinct(flatten([for a in range(30) : [for b in range(1000) : "${a % 2}-${b}"]])))`, `2000`},
	} {
		if got, err := evaluate(c[0]); got != c[1] || err != nil {
			t.Errorf("%s is %s, want %s\n%v", c[0], got, c[1], err)
		}
	}
}

func TestErrors(t *testing.T) {
	for source, want := range map[string]string{
		`lookup({}, "a")`:                     `no key "a"`,
		`lookup({}.x, "a", 1)`:                `attribute named "x"`,
		`lookup(null, "a", 1)`:                "takes a map",
		`length(1)`:                           "has a length",
		`one([1, 2])`:                         "more than one",
		`index([1], 2)`:                       "does not hold",
		`sum([])`:                             "one number or more",
		`coalesce("")`:                        "null or empty",
		`base64decode("/w==")`:                "not UTF-8",
		`upper(null)`:                         "must not be null",
		`cidrhost("10.0.0.0/30", 4)`:          "below 4",
		`cidrsubnet("10.0.0.0/30", 3, 0)`:     "0 to 2 bits",
		`cidrsubnets("10.0.0.0/30", 2, 1, 2)`: "no room left",
		`matchkeys([1], [], [])`:              "as many keys",
		`upper()`:                             "Not enough function arguments",
		`timestamp()`:                         "depend on more than this file",
	} {
		if _, err := evaluate(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", source, err, want)
		}
	}
}
