package registry

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
)

// Client is for a registry of another kind, with the proxy, deadlines and guards of [Options]. Nil roots are the host's.
func Client(environ []string, roots *x509.CertPool) *http.Client {
	transport := newTransport(environ)
	transport.(guarded).next.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		// Go would pass a token on to a subdomain or another port.
		if next.URL.Host != earlier[0].URL.Host {
			next.Header.Del("Authorization")
		}
		if len(earlier) >= 10 {
			return errors.New("too many redirects")
		}
		return nil
	}}
}
