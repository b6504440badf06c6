// Package netlog keeps a sandbox's network log: lines of JSON in two files of bounded size.
package netlog

import (
	"strings"
	"time"

	"acq/kits/netrule"
)

// An Event is a connection, or a lookup that got no address. Its text is printable ASCII.
type Event struct {
	Time time.Time `json:"time"`
	// Host is a name or an address, chosen by the guest. In a denial it may not be a valid one.
	Host string `json:"host"`
	// Port is 0 for a lookup.
	Port    uint16 `json:"port"`
	Allowed bool   `json:"allowed"`
	// Rule is the rule that matched. In a denial, it means that the address was not public.
	Rule netrule.Rule `json:"rule,omitempty"`
	// Failure says how something that was allowed went wrong.
	Failure Failure `json:"failure,omitempty"`
	Reason  string  `json:"reason"`
}

// Failure is the stage at which an allowed host could not be used.
type Failure string

// The stages, in order.
const (
	FailedDNS     Failure = "dns"
	FailedConnect Failure = "connect"
	FailedTLS     Failure = "tls"
	FailedHTTP    Failure = "http"
	RejectedKey   Failure = "rejected_key"
)

const (
	currentFile  = "network.log"
	previousFile = "network.log.1"
	maxFileSize  = 1 << 20
	maxText      = 400
)

func (e Event) printable() Event {
	e.Host, e.Reason = printable(e.Host), printable(e.Reason)
	return e
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text[:min(len(text), maxText)])
}
