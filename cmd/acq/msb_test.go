//go:build msb

package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"acq/drivers/msb"
)

// TestOnMSB needs the host of testdata/msb/host.sh. It runs msb's own scenarios, and those that hold for any driver.
func TestOnMSB(t *testing.T) {
	files, err := filepath.Glob(repository + "/testdata/msb/script/*.txtar")
	kept, keptErr := filepath.Glob(repository + "/testdata/script/kept-*.txtar")
	if err = errors.Join(err, keptErr); err != nil {
		t.Fatal(err)
	}
	files = append(files, kept...)
	for _, name := range []string{"demo", "exec", "copy", "kits", "services", "recreate", "git-checkout", "git-host-changes"} {
		files = append(files, repository+"/testdata/script/"+name+".txtar")
	}
	resolver, err := net.ListenPacket("udp", "127.0.0.1:53")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resolver.Close() })
	go resolve(resolver)
	runScripts(t, msb.Name, files, scriptCommands())
}

// resolve is the host's resolver. It gives one of the host's own addresses, of which msb's rules take
// the one for *.public.test as public, and writes each name that it is asked for to /tmp/queries.
func resolve(conn net.PacketConn) {
	packet := make([]byte, 1500)
	for size, from, err := conn.ReadFrom(packet); err == nil; size, from, err = conn.ReadFrom(packet) {
		var message dnsmessage.Message
		if message.Unpack(packet[:size]) != nil || len(message.Questions) != 1 {
			continue
		}
		question, address := message.Questions[0], [4]byte{10, 99, 0, 1}
		if log, err := os.OpenFile("/tmp/queries", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
			fmt.Fprintln(log, question.Name)
			log.Close()
		}
		if strings.HasSuffix(question.Name.String(), ".public.test.") {
			address = [4]byte{203, 0, 113, 1}
		}
		message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
		if question.Type == dnsmessage.TypeA {
			message.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 300}, Body: &dnsmessage.AResource{A: address},
			}}
		}
		if answer, err := message.Pack(); err == nil {
			_, _ = conn.WriteTo(answer, from) // The asker tries again.
		}
	}
}
