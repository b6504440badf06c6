package spec

import (
	"slices"
	"strings"

	"acq/kits/netrule"
)

// Tiers lists the built-in tiers, from the narrowest to the widest.
func Tiers() []Tier { return []Tier{Strict, Balanced, Open} }

// BalancedHosts returns the sorted host list that this version of acq pins for [Balanced].
// The other tiers have no list.
func BalancedHosts() []netrule.Rule {
	var rules []netrule.Rule
	for target := range strings.FieldsSeq(modelProviders + packageEcosystems + codeHosts + containerHosts + systemMirrors) {
		rules = append(rules, netrule.Rule(target+":443"))
	}
	// Signed packages and revocation lists are fetched over plain HTTP.
	for target := range strings.FieldsSeq(systemMirrors + certificateChecks) {
		rules = append(rules, netrule.Rule(target+":80"))
	}
	slices.Sort(rules)
	return rules
}

const modelProviders = `
	*.anthropic.com  claude.ai  *.claude.com
	*.openai.com  chatgpt.com
	generativelanguage.googleapis.com  cloudcode-pa.googleapis.com  oauth2.googleapis.com
	*.githubcopilot.com
	api.mistral.ai  api.groq.com  api.x.ai  openrouter.ai
	*.opencode.ai  models.dev
	api.gsa.usai.gov
`

const packageEcosystems = `
	*.npmjs.org  *.npmjs.com  *.yarnpkg.com  *.nodejs.org  *.jsr.io  *.deno.land  bun.sh
	*.pypi.org  *.pythonhosted.org  *.python.org  *.pypa.io  *.astral.sh
	*.anaconda.org  *.anaconda.com
	*.golang.org  *.go.dev  dl.google.com
	*.crates.io  *.rust-lang.org  *.rustup.rs
	*.rubygems.org
	*.maven.org  *.maven.apache.org  *.gradle.org
	*.nuget.org
	*.packagist.org  getcomposer.org
	*.hex.pm
	pub.dev
	*.opentofu.org  releases.hashicorp.com  registry.terraform.io
`

const codeHosts = `
	*.github.com  *.githubusercontent.com
	*.gitlab.com
	*.bitbucket.org
	codeberg.org
`

const containerHosts = `
	*.docker.io  *.docker.com
	ghcr.io
	*.quay.io
	registry.k8s.io  gcr.io  public.ecr.aws  *.mcr.microsoft.com
`

const systemMirrors = `
	*.debian.org
	*.ubuntu.com
	*.alpinelinux.org
	*.fedoraproject.org
`

const certificateChecks = `
	*.lencr.org
	*.pki.goog
	*.amazontrust.com
	ocsp.digicert.com  crl3.digicert.com  crl4.digicert.com
	ocsp.sectigo.com  crl.sectigo.com
	ocsp.globalsign.com  crl.globalsign.com
`
