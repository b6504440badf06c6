package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

const maxProxyReply = 16 << 10

// tunnel asks the route's proxy for a connection. Its errors never show the proxy's password.
func (n *Network) tunnel(ctx context.Context, route Route) (net.Conn, error) {
	proxy := route.Proxy
	var dialer interface {
		DialContext(ctx context.Context, network, address string) (net.Conn, error)
	}
	var port string
	switch proxy.Scheme {
	case "http":
		dialer, port = &net.Dialer{}, "80"
	case "https":
		dialer, port = &tls.Dialer{Config: &tls.Config{RootCAs: n.Roots()}}, "443"
	default:
		return nil, fmt.Errorf("the host's proxy is a %s one; the gateway needs http or https", proxy.Scheme)
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("the host's proxy: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = requestTunnel(conn, route.Target, proxy.User)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("the host's proxy %s: %w", proxy.Host, err)
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, target Target, user *url.Userinfo) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target.String()}, Host: target.String(), Header: http.Header{"User-Agent": {"acq"}}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// One byte at a time: what follows the blank line is the server's.
	var head []byte
	for !bytes.HasSuffix(head, []byte("\n\r\n")) && !bytes.HasSuffix(head, []byte("\n\n")) {
		if len(head) == maxProxyReply {
			return errors.New("its reply is too long")
		}
		head = append(head, 0)
		if _, err := io.ReadFull(conn, head[len(head)-1:]); err != nil {
			return err
		}
	}
	reply, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(head)), request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", reply.Status)
	}
	return nil
}
