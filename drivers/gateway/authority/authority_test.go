package authority

import (
	"bytes"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func open(t *testing.T, dir string) *Authority {
	t.Helper()
	a, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAuthorityOutlivesABoot(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir).PEM()
	if bytes.Contains(first, []byte("PRIVATE")) || bytes.Equal(first, open(t, t.TempDir()).PEM()) {
		t.Fatalf("the certificate holds the key, or is another sandbox's too:\n%s", first)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(first)
	for _, host := range []string{"api.test", "192.0.2.1", "2001:db8::1", strings.Repeat("long.", 30) + "test"} {
		certificate, err := open(t, dir).Certificate(host)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := certificate.Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots}); err != nil {
			t.Error(err)
		}
	}
}

func TestIncompleteFileIsReplaced(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, fileName), open(t, dir).PEM(), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := open(t, dir).Certificate("api.test"); err != nil {
		t.Error(err)
	}
}
