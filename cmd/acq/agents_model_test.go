//go:build linux && agents

package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"acq/drivers/gateway/authority"
)

// What the scripts type, and what the model answers.
const (
	firstPrompt, firstAnswer   = "first-prompt", "The turn is done"
	secondPrompt, secondAnswer = "second-prompt", "I remember the first"
	callID, editCommand        = "call_edit", "echo edited >>note.txt"
)

// A model stands in for the providers, under their own names.
type model struct {
	home  string
	mutex sync.Mutex
}

// serveModel makes the model the host's proxy. It writes each request's host, path and key to $HOME/model.keys, and its body to $HOME/model.bodies.
func serveModel(ts *testscript.TestScript, _ bool, _ []string) {
	m := &model{home: ts.Getenv("HOME")}
	root, err := authority.Open(m.home)
	ts.Check(err)
	providers := httptest.NewUnstartedServer(m)
	providers.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return root.Certificate(hello.ServerName) }}
	providers.Config.ErrorLog = log.New(io.Discard, "", 0)
	providers.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", providers.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		if near, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer near.Close()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(far, near); far.Close() }()
			_, _ = io.Copy(near, far)
		}
	}))
	ts.Defer(func() { proxy.Close(); providers.CloseClientConnections(); providers.Close() })
	ts.Check(os.WriteFile(m.home+"/roots.pem", root.PEM(), 0o644))
	ts.Setenv("SSL_CERT_FILE", m.home+"/roots.pem")
	ts.Setenv("HTTPS_PROXY", proxy.URL)
}

func (m *model) note(name, line string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if file, err := os.OpenFile(m.home+"/"+name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
		fmt.Fprintln(file, line)
		file.Close()
	}
}

// answer returns the model's next words, or "" if it is to edit the file.
func answer(request []byte) string {
	has := func(text string) bool { return bytes.Contains(request, []byte(text)) }
	switch {
	case !has(firstPrompt) || !has(`"name":"Bash"`) && !has(`"name":"bash"`) && !has("exec_command") && !has(`"name":"run_shell_command"`):
		return "Hello"
	case has(secondPrompt) && has(firstAnswer):
		return secondAnswer
	case has(editCommand) || has(`echo edited \u003e`):
		return firstAnswer
	}
	return ""
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, _ := io.ReadAll(r.Body)
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key")
	m.note("model.keys", fmt.Sprintf("%s%s %s", r.Host, r.URL.Path, key))
	m.note("model.bodies", string(request))
	send := func(events ...string) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			var typed struct{ Type string }
			if json.Unmarshal([]byte(event), &typed) == nil && typed.Type != "" {
				fmt.Fprintf(w, "event: %s\n", typed.Type)
			}
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
	}
	switch path := r.URL.Path; {
	case r.Header.Get("Upgrade") != "":
		w.WriteHeader(http.StatusUpgradeRequired)
	case strings.HasSuffix(path, "/messages"):
		send(anthropicTurn(request)...)
	case strings.HasSuffix(path, "/responses"):
		send(openAITurn(request)...)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		send(geminiTurn(request))
	case strings.HasSuffix(path, ":generateContent"):
		fmt.Fprint(w, geminiTurn(nil))
	case path == "/copilot_internal/user":
		fmt.Fprint(w, `{"login":"test","copilot_plan":"individual","chat_enabled":true,"endpoints":{"api":"https://api.githubcopilot.com"}}`)
	case r.Host == "api.githubcopilot.com" && path == "/models":
		fmt.Fprint(w, `{"data":[{"id":"claude-sonnet-4.6","name":"Test","vendor":"Anthropic","model_picker_enabled":true,"supported_endpoints":["/v1/messages"],"policy":{"state":"enabled"},
			"capabilities":{"type":"chat","family":"claude-sonnet-4.6","supports":{"streaming":true,"tool_calls":true},"limits":{"max_context_window_tokens":200000,"max_prompt_tokens":100000,"max_output_tokens":32000}}}]}`)
	case strings.HasSuffix(path, "/hello"):
		fmt.Fprint(w, "{}")
	default:
		http.NotFound(w, r)
	}
}

func anthropicTurn(request []byte) []string {
	block, delta, stop := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%q}`, answer(request)), "end_turn"
	if answer(request) == "" {
		tool := "bash"
		if bytes.Contains(request, []byte(`"name":"Bash"`)) {
			tool = "Bash"
		}
		block, stop = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, callID, tool), "tool_use"
		delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, fmt.Sprintf(`{"command":%q,"description":"Edit"}`, editCommand))
	}
	return []string{
		fmt.Sprintf(`{"type":"message_start","message":{"id":"msg_%d","type":"message","role":"assistant","model":"test","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`, len(request)),
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

func openAITurn(request []byte) []string {
	item := fmt.Sprintf(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":%q}]}`, answer(request))
	if answer(request) == "" {
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":"exec_command","arguments":%q}`, callID, fmt.Sprintf(`{"cmd":%q}`, editCommand))
	}
	return []string{
		`{"type":"response.created","response":{"id":"response"}}`,
		`{"type":"response.output_item.done","item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"response"}}`,
	}
}

func geminiTurn(request []byte) string {
	part := fmt.Sprintf(`{"text":%q}`, answer(request))
	if answer(request) == "" {
		part = fmt.Sprintf(`{"functionCall":{"name":"run_shell_command","args":{"command":%q}}}`, editCommand)
	}
	return `{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`
}
