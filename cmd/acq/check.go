package main

import "github.com/spf13/cobra"

// ciCommands need no backend, state or secret.
func (a *app) ciCommands() []*cobra.Command { return nil }
