package dns

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func example(name string) (netip.Addr, error) {
	switch name {
	case "known.test":
		return netip.MustParseAddr("198.19.0.1"), nil
	case "broken.test":
		return netip.Addr{}, errors.New("broken")
	}
	return netip.Addr{}, ErrNoSuchName
}

func query(kind dnsmessage.Type, names ...string) []byte {
	message := dnsmessage.Message{Header: dnsmessage.Header{ID: 7}}
	for _, name := range names {
		message.Questions = append(message.Questions, dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET})
	}
	packed, _ := message.Pack()
	return packed
}

func TestAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		query   []byte
		code    dnsmessage.RCode
		answers int
	}{
		"address":       {query(dnsmessage.TypeA, "known.test."), dnsmessage.RCodeSuccess, 1},
		"IPv6":          {query(dnsmessage.TypeAAAA, "known.test."), dnsmessage.RCodeSuccess, 0},
		"text":          {query(dnsmessage.TypeTXT, "known.test."), dnsmessage.RCodeSuccess, 0},
		"unknown":       {query(dnsmessage.TypeAAAA, "unknown.test."), dnsmessage.RCodeNameError, 0},
		"failure":       {query(dnsmessage.TypeA, "broken.test."), dnsmessage.RCodeServerFailure, 0},
		"two questions": {query(dnsmessage.TypeA, "known.test.", "known.test."), dnsmessage.RCodeFormatError, 0},
	} {
		var reply dnsmessage.Message
		if err := reply.Unpack(Lookup(example).Answer(c.query)); err != nil || reply.ID != 7 || reply.RCode != c.code || len(reply.Answers) != c.answers {
			t.Errorf("%s: got %+v, %v", name, reply, err)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(query(dnsmessage.TypeA, "known.test."))
	f.Add(query(dnsmessage.TypeAAAA, "a.test.", "b.a.test."))
	f.Fuzz(func(t *testing.T, query []byte) {
		packed := Lookup(example).Answer(query)
		if packed == nil {
			return
		}
		var reply dnsmessage.Message
		if err := reply.Unpack(packed); err != nil || !reply.Response || len(packed) > 512 {
			t.Fatalf("a reply of %d bytes: %+v, %v", len(packed), reply, err)
		}
		if len(reply.Answers) > 0 && reply.Questions[0].Name.String() != "known.test." {
			t.Fatalf("answered %v", reply.Questions)
		}
		if Lookup(example).Answer(packed) != nil {
			t.Fatal("a reply was answered")
		}
	})
}

func TestNamesAreBoundedAndKeepThoseInUse(t *testing.T) {
	var names Names
	for i := range maxNames + 1 {
		names.Address(fmt.Sprint("first", i))
	}
	kept := names.Address("kept.test")
	for i := range 3 * maxNames {
		name := fmt.Sprint("later", i)
		if got, _ := names.Name(names.Address(name)); got != name {
			t.Fatalf("the address of %s leads to %s", name, got)
		}
		if got, _ := names.Name(kept); got != "kept.test" {
			t.Fatalf("after %d names, an address in use leads to %s", i, got)
		}
	}
	if len(names.index) != maxNames {
		t.Errorf("%d names are kept", len(names.index))
	}
	for _, text := range []string{"198.19.0.0", "198.19.0.255", "198.19.255.1", Server, "::1"} {
		if name, found := names.Name(netip.MustParseAddr(text)); found {
			t.Errorf("%s leads to %s", text, name)
		}
	}
}
