package intercept

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"acq/drivers/gateway/inject"
	"acq/drivers/gateway/netlog"
	"acq/drivers/gateway/policy"
)

// Misdirected is reported for a request that names another host than its connection.
type Misdirected struct{ Host string }

func (m Misdirected) Error() string { return "the request names another host than its connection" }

type handler struct {
	Site
	scheme    string
	transport http.RoundTripper
}

var copyBuffers buffers

func (h handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	named := (&url.URL{Host: request.Host}).Hostname()
	if host, _ := policy.Canonical(named); request.Host != "" && host != h.Target.Host {
		h.refuse(w, http.StatusMisdirectedRequest, Misdirected{named})
		return
	}
	if request.Method == http.MethodConnect || request.URL.Opaque != "" {
		http.Error(w, "acq: this is not a proxy", http.StatusBadRequest)
		return
	}
	// A server may answer while the request's body is still coming. HTTP/2 needs no telling.
	_ = http.NewResponseController(w).EnableFullDuplex()
	exchange := inject.Request(request.Header, h.Secrets())
	proxy := httputil.ReverseProxy{
		Rewrite:        h.rewrite,
		Transport:      h.transport,
		BufferPool:     &copyBuffers,
		ErrorLog:       silent(),
		ModifyResponse: func(response *http.Response) error { return h.inspect(response, exchange) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if request.Context().Err() != nil {
				panic(http.ErrAbortHandler) // The guest has gone.
			}
			if _, staged := errors.AsType[Failure](err); !staged {
				err = Failure{netlog.FailedHTTP, err}
			}
			h.refuse(w, http.StatusBadGateway, redacted{err, exchange.Text(err.Error())})
		},
	}
	proxy.ServeHTTP(responder{w, exchange}, request)
}

func (h handler) refuse(w http.ResponseWriter, status int, err error) {
	h.Report(err)
	http.Error(w, fmt.Sprintf("acq: %s: %v", h.Target, err), status)
}

// rewrite undoes what ReverseProxy does for a server's sake: the request is to arrive as the guest wrote it.
func (h handler) rewrite(r *httputil.ProxyRequest) {
	in, out := r.In, r.Out
	out.URL.Scheme, out.URL.Host, out.URL.User, out.URL.RawQuery = h.scheme, h.Target.String(), nil, in.URL.RawQuery
	// An opaque path is not encoded again. It cannot start with two slashes, nor go to a proxy.
	if path, _, _ := strings.Cut(in.RequestURI, "?"); h.scheme == "https" && strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") {
		out.URL.Opaque = path
	}
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, found := in.Header[name]; found {
			out.Header[name] = values
		}
	}
	out.Trailer = in.Trailer // The server fills this map when the body ends.
}

func (h handler) inspect(response *http.Response, exchange *inject.Exchange) error {
	if response.StatusCode == http.StatusUnauthorized && len(exchange.Used) > 0 {
		h.Report(Failure{netlog.RejectedKey, fmt.Errorf("the server answered 401 to a request with secret %s", strings.Join(exchange.Used, ", "))})
	}
	if err := exchange.Response(response); err != nil {
		return err
	}
	if response.StatusCode != http.StatusSwitchingProtocols {
		response.Body = reportedBody{response.Body, h.Report}
	}
	return nil
}

// A reportedBody says why it was cut short, if the gateway did that.
type reportedBody struct {
	io.ReadCloser
	report func(error)
}

func (b reportedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, inject.ErrCompressedEcho) {
		b.report(Failure{netlog.FailedHTTP, err})
	}
	return n, err
}

// redacted is an error whose text has lost any secret.
type redacted struct {
	cause error
	text  string
}

func (r redacted) Error() string { return r.text }

func (r redacted) Unwrap() error { return r.cause }

// A responder has the last word on a response's headers.
type responder struct {
	http.ResponseWriter
	exchange *inject.Exchange
}

func (r responder) WriteHeader(status int) {
	header := r.Header()
	if status < http.StatusOK {
		r.exchange.Header(header) // ReverseProxy shows these to no hook.
	} else if _, found := header["Content-Type"]; !found {
		header["Content-Type"] = nil // Or the server would guess one.
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r responder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
