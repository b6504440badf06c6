package upstream

import (
	"context"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	lookupTimeout   = 12 * time.Second
	answerLifetime  = 30 * time.Second
	failureLifetime = time.Second
	maxAnswers      = 1024
)

// A resolver asks the host's resolver, and remembers its answers for the connections that follow a lookup.
type resolver struct {
	mu      sync.Mutex
	answers map[question]*answer
}

type question struct {
	name    string
	proxied bool
}

type answer struct {
	get     func() ([]netip.Addr, error)
	expires time.Time
}

// Behind a proxy, the host's resolver often knows no outside name, and may not even say so.
const proxiedLookupTimeout = time.Second

func (r *resolver) lookup(q question) ([]netip.Addr, error) {
	r.mu.Lock()
	a := r.answers[q]
	if a == nil || time.Now().After(a.expires) {
		if r.answers == nil || len(r.answers) >= maxAnswers {
			r.answers = map[question]*answer{}
		}
		a = &answer{expires: time.Now().Add(answerLifetime)}
		a.get = sync.OnceValues(func() ([]netip.Addr, error) {
			addrs, err := q.ask()
			if err != nil && !q.proxied {
				r.mu.Lock()
				defer r.mu.Unlock()
				a.expires = time.Now().Add(failureLifetime)
			}
			return addrs, err
		})
		r.answers[q] = a
	}
	r.mu.Unlock()
	return a.get()
}

func (q question) ask() ([]netip.Addr, error) {
	name, timeout := q.name, lookupTimeout
	if strings.HasSuffix("."+name, ".localhost") {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}, nil
	}
	if strings.Contains(name, ".") {
		name += "." // The host's search list would turn it into names that no rule allows.
	}
	if q.proxied {
		timeout = proxiedLookupTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
}

// NameServers lists the host's resolvers, and those behind systemd's stub.
func NameServers() (servers []netip.Addr) {
	for _, name := range []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"} {
		content, _ := os.ReadFile(name) // A missing file names none.
		for line := range strings.Lines(string(content)) {
			if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
				if addr, err := netip.ParseAddr(fields[1]); err == nil {
					servers = append(servers, addr)
				}
			}
		}
	}
	return servers
}
