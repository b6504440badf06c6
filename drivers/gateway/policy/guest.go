package policy

import (
	"crypto/sha256"
	"encoding/hex"
)

// PlaceholderPrefix starts every [Placeholder].
const PlaceholderPrefix = "acq-placeholder-"

// Placeholder is what a guest holds in place of a secret. It depends only on the name, so it outlives
// rotations. All have one length, so that none contains another, and need no quoting in a URL or a shell.
func Placeholder(secretName string) string {
	sum := sha256.Sum256([]byte(secretName))
	return PlaceholderPrefix + hex.EncodeToString(sum[:12])
}

// TrustEnv returns the variables that make a guest's TLS clients trust the sandbox's CA.
// The file at bundlePath also holds the host's roots, which a program with roots of its own needs behind a corporate proxy.
func TrustEnv(bundlePath string) map[string]string {
	env := map[string]string{}
	for _, name := range []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO",
		"NODE_EXTRA_CA_CERTS", "DENO_CERT",
	} {
		env[name] = bundlePath
	}
	return env
}
