// Package inject puts secrets into a request in place of their placeholders, and takes them out of its response.
package inject

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"acq/drivers/gateway/policy"
	"acq/spec"
)

// A Secret is one that a host may receive.
type Secret struct {
	Name, Placeholder string
	Value             spec.SecretValue
}

// An Exchange is one request and its response.
type Exchange struct {
	// Used names the secrets that the request carries.
	Used    []string
	secrets []Secret
	hidden  swaps
}

// Request puts secrets into a request's headers, inside Basic credentials too.
func Request(header http.Header, secrets []Secret) *Exchange {
	e := &Exchange{secrets: secrets}
	if len(secrets) == 0 {
		return e
	}
	for _, secret := range secrets {
		// Servers echo a value as it is, or as it stands in JSON or in a URL.
		value := secret.Value.Reveal()
		quoted, _ := json.Marshal(value)
		for _, form := range []string{value, string(quoted[1 : len(quoted)-1]), url.QueryEscape(value)} {
			e.hidden.add(form, secret.Placeholder)
		}
	}
	for _, values := range header {
		for i, value := range values {
			values[i] = e.reveal(e.revealBasic(value))
		}
	}
	askForReadable(header)
	return e
}

func (e *Exchange) reveal(text string) string {
	if !strings.Contains(text, policy.PlaceholderPrefix) {
		return text
	}
	for _, secret := range e.secrets {
		if strings.Contains(text, secret.Placeholder) {
			text = strings.ReplaceAll(text, secret.Placeholder, secret.Value.Reveal())
			if !slices.Contains(e.Used, secret.Name) {
				e.Used = append(e.Used, secret.Name)
			}
		}
	}
	return text
}

func (e *Exchange) revealBasic(value string) string {
	scheme, encoded, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return value
	}
	encoded = strings.TrimSpace(encoded)
	credentials, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	revealed := e.reveal(string(credentials))
	if err != nil || revealed == string(credentials) {
		return value
	}
	reencoded := base64.StdEncoding.EncodeToString([]byte(revealed))
	e.hidden.add(reencoded, encoded)
	e.hidden.add(strings.TrimRight(reencoded, "="), encoded)
	return scheme + " " + reencoded
}

// askForReadable keeps the server from compressing its response in a way that would hide an echo.
func askForReadable(header http.Header) {
	header.Del("Sec-Websocket-Extensions")
	offers := header.Values("Accept-Encoding")
	if len(offers) == 0 {
		return
	}
	var kept []string
	for offer := range strings.SplitSeq(strings.Join(offers, ","), ",") {
		if coding, _, _ := strings.Cut(offer, ";"); strings.EqualFold(strings.TrimSpace(coding), "gzip") {
			kept = append(kept, strings.TrimSpace(offer))
		}
	}
	if len(kept) == 0 {
		kept = []string{"identity"}
	}
	header["Accept-Encoding"] = kept
}

// Text returns text without the secrets.
func (e *Exchange) Text(text string) string {
	if at, _ := e.hidden.find([]byte(text)); at < 0 {
		return text
	}
	redacted, _ := (&redactor{swaps: e.hidden}).feed([]byte(text), true)
	return string(redacted)
}

// Header takes the secrets out of a response's headers.
func (e *Exchange) Header(header http.Header) {
	for _, values := range header {
		for i, value := range values {
			values[i] = e.Text(value)
		}
	}
}
