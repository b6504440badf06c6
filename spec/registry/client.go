package registry

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
)

// Client is for a registry of another kind, with the proxy, deadlines and guards of [Options]. Nil roots are the host's.
func Client(environ []string, roots *x509.CertPool) *http.Client {
	transport := newTransport(environ)
	transport.(guarded).next.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	return &http.Client{Transport: transport}
}
