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
// The file at bundlePath holds the usual roots and the CA; the one at caPath holds only the CA.
func TrustEnv(bundlePath, caPath string) map[string]string {
	return map[string]string{
		"SSL_CERT_FILE":      bundlePath,
		"CURL_CA_BUNDLE":     bundlePath,
		"GIT_SSL_CAINFO":     bundlePath,
		"REQUESTS_CA_BUNDLE": bundlePath,
		"PIP_CERT":           bundlePath,
		"AWS_CA_BUNDLE":      bundlePath,
		"CARGO_HTTP_CAINFO":  bundlePath,
		// These two add to the program's own roots.
		"NODE_EXTRA_CA_CERTS": caPath,
		"DENO_CERT":           caPath,
	}
}
