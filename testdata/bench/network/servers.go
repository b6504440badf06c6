package main

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"

	"acq/drivers/gateway/authority"
)

const (
	realKey  = "sk-bench-0123456789abcdef"
	bulkSize = 1 << 30
)

type ports struct{ source, echo, https, api string }

// zeros is an endless source that costs nothing to read.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

// pump copies in large pieces and through user space, as a program that looks at its data does.
func pump(dst io.Writer, src io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{dst}, struct{ io.Reader }{src}, make([]byte, 128<<10))
}

func startServers(root *authority.Authority) (p ports, err error) {
	config := &tls.Config{
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return root.Certificate(hello.ServerName) },
	}
	reply := strings.Repeat("x", 1024)
	serveHTTPS := func(handler http.HandlerFunc) func(net.Listener) {
		server := &http.Server{Handler: handler, TLSConfig: config.Clone(), ErrorLog: log.New(io.Discard, "", 0)}
		return func(listener net.Listener) { _ = server.ServeTLS(listener, "", "") }
	}
	// A server's error shows as one of its client.
	for port, serve := range map[*string]func(net.Listener){
		&p.source: serveTCP(func(conn net.Conn) { _, _ = pump(conn, io.LimitReader(zeros{}, bulkSize)) }),
		&p.echo: serveTCP(func(conn net.Conn) {
			_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 16))
		}),
		&p.https: serveHTTPS(func(w http.ResponseWriter, r *http.Request) {
			if received, _ := pump(io.Discard, r.Body); received == 0 {
				w.Header().Set("Content-Length", strconv.Itoa(bulkSize))
				_, _ = pump(w, io.LimitReader(zeros{}, bulkSize))
			}
		}),
		&p.api: serveHTTPS(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+realKey {
				w.WriteHeader(http.StatusUnauthorized)
			}
			_, _ = io.WriteString(w, reply)
		}),
	} {
		var listener net.Listener
		if listener, *port, err = listen(); err != nil {
			return p, err
		}
		go serve(listener)
	}
	return p, nil
}

func listen() (listener net.Listener, port string, err error) {
	if listener, err = net.Listen("tcp", "127.0.0.1:0"); err == nil {
		_, port, err = net.SplitHostPort(listener.Addr().String())
	}
	return listener, port, err
}

func serveTCP(handle func(net.Conn)) func(net.Listener) {
	return func(listener net.Listener) {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func(conn net.Conn) {
				defer conn.Close()
				handle(conn)
			}(conn)
		}
	}
}
