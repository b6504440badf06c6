// Package authority is the certificate authority of one sandbox.
package authority

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	fileName     = "ca.pem"
	lifetime     = 30 * 365 * 24 * time.Hour
	leafLifetime = 30 * 24 * time.Hour
	clockSkew    = 24 * time.Hour
	maxLeaves    = 256
)

// An Authority issues the certificates that a guest sees for intercepted hosts.
type Authority struct {
	certificate []byte
	signer      func() (tls.Certificate, error)

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// Open loads the authority kept in a private folder, and makes it the first time.
func Open(dir string) (*Authority, error) {
	name := filepath.Join(dir, fileName)
	content, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	certificate, rest := pem.Decode(content)
	// Syncing the file would slow every first boot, so a power cut can leave it incomplete.
	if key, _ := pem.Decode(rest); certificate == nil || key == nil {
		if content, err = generate(); err != nil {
			return nil, fmt.Errorf("making the sandbox's CA: %w", err)
		}
		if err := os.WriteFile(name, content, 0o600); err != nil {
			return nil, err
		}
		certificate, _ = pem.Decode(content)
	}
	return &Authority{
		certificate: pem.EncodeToMemory(certificate),
		signer:      sync.OnceValues(func() (tls.Certificate, error) { return tls.X509KeyPair(content, content) }),
		leaves:      map[string]*tls.Certificate{},
	}, nil
}

// PEM returns the authority's certificate.
func (a *Authority) PEM() []byte { return a.certificate }

func generate() ([]byte, error) {
	template := &x509.Certificate{
		Subject:        pkix.Name{CommonName: "acq sandbox CA " + rand.Text()[:8]},
		KeyUsage:       x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:           true,
		MaxPathLenZero: true,
	}
	certificate, key, err := issue(template, lifetime, nil, nil)
	if err != nil {
		return nil, err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	return append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})...), err
}

// Certificate returns a server's certificate for a name or an address.
func (a *Authority) Certificate(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[host]; leaf != nil && time.Until(leaf.Leaf.NotAfter) > clockSkew {
		return leaf, nil
	}
	signer, err := a.signer()
	if err != nil {
		return nil, fmt.Errorf("reading the sandbox's CA: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"acq sandbox"}},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, key, err := issue(template, leafLifetime, signer.Leaf, signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf := &tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key}
	if leaf.Leaf, err = x509.ParseCertificate(certificate); err != nil {
		return nil, err
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	a.leaves[host] = leaf
	return leaf, nil
}

// issue makes a key and its certificate, which without a parent signs itself.
func issue(template *x509.Certificate, validFor time.Duration, parent *x509.Certificate, parentKey crypto.PrivateKey) ([]byte, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, nil, err
	}
	// Strict verifiers, such as Python's, want key identifiers on every certificate.
	identifier := sha256.Sum256(public)
	template.SubjectKeyId = identifier[:20]
	template.BasicConstraintsValid = true
	template.NotBefore, template.NotAfter = time.Now().Add(-clockSkew), time.Now().Add(validFor)
	if parent == nil {
		parent, parentKey = template, key
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, parentKey)
	return certificate, key, err
}
