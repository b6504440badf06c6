package project

import (
	"fmt"
	"strings"

	"acq/spec/blocks"
)

// schema is the shape of sandbox.hcl and sandbox.local.hcl.
func schema() blocks.Schema {
	type list = []string
	port := blocks.Schema{Type: "port", Label: "NAME", Required: list{"guest"}, Optional: list{"host"}}
	volume := blocks.Schema{Type: "volume", Label: "/GUEST/PATH", Optional: list{"size", "type"}}
	return blocks.Schema{
		Optional: list{"required_version"},
		Blocks: []blocks.Schema{
			{Type: "variable", Label: "NAME", Optional: list{"type", "default", "description"}, Blocks: []blocks.Schema{
				{Type: "validation", Required: list{"condition", "error_message"}},
			}},
			{Type: "locals", Open: true},
			{Type: "kit", Label: "NAME", Optional: list{"source", "env", "allow"}, Blocks: []blocks.Schema{
				{Type: "file", Label: "/GUEST/PATH", Optional: list{"content", "source", "mode"}},
				{Type: "install", Required: list{"command"}, Optional: list{"user", "workdir", "triggers"}},
				{Type: "init_files", Required: list{"command"}, Optional: list{"user", "workdir"}},
				{Type: "startup", Required: list{"command"}, Optional: list{"user", "workdir", "background"}},
				port, volume,
			}},
			{Type: "tier", Label: "NAME", Optional: list{"extends", "allow"}},
			{Type: "secret", Label: "NAME", Optional: list{"env", "hosts", "optional"}},
			{
				Type: "sandbox", Label: "NAME",
				Optional: list{
					"for_each", "agent", "driver", "isolation", "image", "cpus", "memory", "tier", "allow", "allow_private",
					"kits", "secrets", "env", "ssh_agent", "running", "keep",
				},
				Blocks: []blocks.Schema{
					{Type: "workspace", Optional: list{"path", "mode", "private"}},
					{Type: "host_port", Label: "NAME", Required: list{"host"}, Optional: list{"guest"}},
					{Type: "socket", Required: list{"host", "guest"}},
					{Type: "lifecycle", Single: true, Optional: list{"prevent_destroy"}},
					port, volume,
				},
			},
			{Type: "moved", Required: list{"from", "to"}},
		},
	}
}

// checkName refuses a name that cannot be part of a file's or a backend's name. Only a sandbox's may hold a dot.
func checkName(kind, name string) error {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	marks, words := "_-", "dashes and underscores"
	if kind == "sandbox" {
		marks, words = "._-", "dots, "+words
	}
	if name == "" || len(name) > 63 || strings.Trim(name, alphanumeric+marks) != "" || strings.Contains(marks, name[:1]) {
		return fmt.Errorf("%q is not a %s name; use up to 63 ASCII letters, digits, %s, and start with a letter or digit", name, kind, words)
	}
	return nil
}
