package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	newConnections  = 1000
	heldConnections = 1000
	requesters      = 8
	requestTime     = time.Second
)

// runClient does one job against a server, and prints its figure.
func runClient(job, address string) error {
	jobs := map[string]func() (float64, error){
		"download":     func() (float64, error) { return throughput(address, download) },
		"download-tls": func() (float64, error) { return throughput(address, downloadTLS) },
		"upload-tls":   func() (float64, error) { return throughput(address, uploadTLS) },
		"connect":      func() (float64, error) { return connectTime(address, false) },
		"lookup":       func() (float64, error) { return connectTime(address, true) },
		"requests":     func() (float64, error) { return requestRate(address, false) },
		"requests-h2":  func() (float64, error) { return requestRate(address, true) },
		"hold":         func() (float64, error) { return hold(func() (any, error) { return ping(address) }) },
		"hold-api": func() (float64, error) {
			return hold(func() (any, error) { client := newClient(false); return client, call(client, address) })
		},
	}
	if jobs[job] == nil {
		return fmt.Errorf("there is no job %q", job)
	}
	figure, err := jobs[job]()
	fmt.Println(figure)
	return err
}

func newClient(http2 bool) *http.Client {
	transport := &http.Transport{ForceAttemptHTTP2: http2, Protocols: new(http.Protocols), MaxIdleConnsPerHost: requesters}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetHTTP2(http2)
	if proxy := os.Getenv("BENCH_PROXY"); proxy != "" {
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy})
	}
	return &http.Client{Transport: transport, Timeout: time.Minute}
}

func throughput(address string, transfer func(address string) (int64, error)) (float64, error) {
	start := time.Now()
	size, err := transfer(address)
	if err == nil && size != bulkSize {
		err = fmt.Errorf("%d of %d bytes arrived", size, bulkSize)
	}
	return bulkSize / 1e6 / time.Since(start).Seconds(), err
}

func download(address string) (int64, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return pump(io.Discard, conn)
}

func downloadTLS(address string) (int64, error) {
	response, err := newClient(false).Get("https://" + address)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return pump(io.Discard, response.Body)
}

func uploadTLS(address string) (int64, error) {
	body := &io.LimitedReader{R: zeros{}, N: bulkSize}
	request, err := http.NewRequest(http.MethodPut, "https://"+address, body)
	if err != nil {
		return 0, err
	}
	request.ContentLength = bulkSize
	response, err := newClient(false).Do(request)
	if err != nil {
		return 0, err
	}
	return bulkSize - body.N, response.Body.Close()
}

// ping connects, and waits for the echo of one byte.
func ping(address string) (net.Conn, error) {
	conn, err := net.Dial("tcp4", address)
	if err != nil {
		return nil, err
	}
	if _, err = conn.Write([]byte{0}); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return conn, err
}

// connectTime returns the median time of a ping, in milliseconds.
func connectTime(address string, lookUpEach bool) (float64, error) {
	var samples []float64
	for range newConnections {
		start := time.Now()
		conn, err := ping(address)
		if err != nil {
			return 0, err
		}
		samples = append(samples, time.Since(start).Seconds()*1000)
		if !lookUpEach {
			address = conn.RemoteAddr().String()
		}
		conn.Close()
	}
	return median(samples), nil
}

func call(client *http.Client, address string) error {
	request, err := http.NewRequest(http.MethodGet, "https://"+address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("BENCH_KEY"))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the server answered %s", response.Status)
	}
	return err
}

// requestRate leaves out the time in which connections are made.
func requestRate(address string, http2 bool) (rate float64, err error) {
	client := newClient(http2)
	for _, period := range []time.Duration{requestTime / 4, requestTime} {
		var done atomic.Int64
		var group errgroup.Group
		start := time.Now()
		for range requesters {
			group.Go(func() (err error) {
				for ; err == nil && time.Since(start) < period; done.Add(1) {
					err = call(client, address)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return 0, err
		}
		rate = float64(done.Load()) / time.Since(start).Seconds()
	}
	return rate, nil
}

// hold opens connections, says so, and keeps them until its input ends.
func hold(open func() (any, error)) (float64, error) {
	var held []any
	for range heldConnections {
		conn, err := open()
		if err != nil {
			return 0, err
		}
		held = append(held, conn)
	}
	fmt.Println(ready)
	_, err := io.Copy(io.Discard, os.Stdin)
	runtime.KeepAlive(held)
	return float64(len(held)), err
}
