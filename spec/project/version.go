package project

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/mod/semver"

	"acq/spec/diag"
	"acq/spec/expr"
)

func checkVersion(body *hclsyntax.Body, version string, problems *diag.List) {
	attribute := body.Attributes["required_version"]
	if attribute == nil {
		return
	}
	scope := expr.NewScope(problems)
	value := scope.Eval(attribute.Name, attribute.Expr)
	constraints, ok := value.Text()
	if !ok {
		return
	}
	if met, err := satisfies(version, constraints); !value.Fail(err) && !met {
		scope.Errorf(value.At, "Unsupported acq version", "This project needs acq %s, and this is acq %s. Install a version that fits, or change required_version.", constraints, version)
	}
}

// satisfies checks constraints such as ">= 0.1, < 2". A pre-release counts as the release that it leads to.
func satisfies(version, constraints string) (bool, error) {
	have := semver.Canonical("v" + strings.TrimPrefix(version, "v"))
	have = strings.TrimSuffix(have, semver.Prerelease(have))
	met := true
	for constraint := range strings.SplitSeq(constraints, ",") {
		constraint = strings.TrimSpace(constraint)
		number := strings.TrimLeft(constraint, "<>=!~")
		want := "v" + strings.TrimPrefix(strings.TrimSpace(number), "v")
		order := semver.Compare(have, want)
		// With ~>, only the last number that is written may grow.
		series := semver.Major
		if strings.Count(want, ".") > 1 {
			series = semver.MajorMinor
		}
		holds, known := map[string]bool{
			"": order == 0, "=": order == 0, "!=": order != 0, ">": order > 0, ">=": order >= 0, "<": order < 0, "<=": order <= 0,
			"~>": order >= 0 && series(have) == series(want),
		}[strings.TrimSuffix(constraint, number)]
		if !known || !semver.IsValid(want) {
			return false, fmt.Errorf(`%q is not a version constraint; write one such as ">= 0.1", "~> 1.2" or ">= 1.0, < 2.0"`, constraint)
		}
		met = met && holds
	}
	return met, nil
}
