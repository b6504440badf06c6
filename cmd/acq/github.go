package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"acq/apply"
	"acq/state/secrets"
)

func (a *app) githubScopeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "github-scope SANDBOX [PATH]", Short: "Make a GitHub token for just this sandbox's repositories, and store it",
		Example: "  acq github-scope claude-api", Args: cobra.RangeArgs(1, 2), ValidArgsFunction: completeInOrder(a.completeNames, completePath),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			engine, scope, err := a.secretScope(false, args[:1], true)
			if err == nil {
				err = a.checkSandboxExists(ctx, engine, scope)
			}
			if err != nil {
				return err
			}
			dir := cmp.Or(strings.Join(args[1:], ""), scope.Project)
			owner, repositories, err := a.githubRepositories(ctx, dir)
			if err != nil {
				return err
			}
			return a.scopeToken(ctx, engine, scope, owner, repositories)
		},
	}
}

// githubRepositories lists what the checkout at dir, and each one directly inside it, has as its origin on GitHub.
func (a *app) githubRepositories(ctx context.Context, dir string) (owner string, repositories []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", nil, err
	}
	dirs := []string{dir}
	for _, entry := range entries {
		if _, err := os.Lstat(filepath.Join(dir, entry.Name(), ".git")); err == nil && entry.IsDir() {
			dirs = append(dirs, filepath.Join(dir, entry.Name()))
		}
	}
	address := regexp.MustCompile(`(?i)^(?:[a-z+]+://)?(?:[^/@]+@)?github\.com(?::\d+)?[:/]([\w-]+)/([\w.-]+?)(?:\.git)?/?$`)
	for _, checkout := range dirs {
		git := exec.CommandContext(ctx, "git", "-C", checkout, "config", "--get", "remote.origin.url")
		git.Env = a.environ
		output, _ := git.Output() // Not every folder has an origin.
		match := address.FindStringSubmatch(strings.TrimSpace(string(output)))
		if match == nil {
			continue
		}
		if owner = cmp.Or(owner, match[1]); !strings.EqualFold(owner, match[1]) {
			return "", nil, fmt.Errorf("a fine-grained token has one owner, and %s has repositories of %s and of %s; name one's folder as PATH", dir, owner, match[1])
		}
		repositories = append(repositories, owner+"/"+match[2])
	}
	if owner == "" {
		return "", nil, fmt.Errorf("no checkout in %s has its origin on github.com; `acq secret set SANDBOX github` stores any token", dir)
	}
	return owner, slices.Compact(slices.Sorted(slices.Values(repositories))), nil
}

func (a *app) scopeToken(ctx context.Context, engine *apply.Engine, scope secrets.Scope, owner string, repositories []string) error {
	form := url.Values{
		"name": {fmt.Sprintf("%.40s", "acq-"+scope.Sandbox)}, "target_name": {owner}, "expires_in": {"30"},
		"contents": {"write"}, "pull_requests": {"write"}, "issues": {"write"}, "actions": {"read"},
	}
	fmt.Fprintf(os.Stderr, "1. Open https://github.com/settings/personal-access-tokens/new?%s\n"+
		"2. Choose \"Only select repositories\", and pick %s.\n3. Generate the token, and give it here.\n", form.Encode(), strings.Join(repositories, ", "))
	value, err := readSecret("github")
	if err != nil {
		return err
	}
	return a.storeSecret(ctx, engine, scope, "github", secrets.Binding{}, value, false)
}

// offerGitHubToken asks a question only of a user whose config.yaml wants it.
func (a *app) offerGitHubToken(ctx context.Context, engine *apply.Engine, scope secrets.Scope) error {
	wanted, err := a.settings.ScopeGitHubToken()
	if entry, _, _ := engine.Secrets.Lookup(scope, "github"); err != nil || !wanted || !a.canPrompt() || entry.Scope == scope {
		return err
	}
	owner, repositories, none := a.githubRepositories(ctx, scope.Project)
	if none != nil || !ask("Make a GitHub token for just this sandbox's repositories?", true) {
		return nil
	}
	return a.scopeToken(ctx, engine, scope, owner, repositories)
}

func (a *app) rotateKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "usai-rotate-api-key", Short: "The same as `acq secret set -g usai`", Example: "  acq usai-rotate-api-key", Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errValueAsArgument
			}
			engine, err := a.engine()
			if err != nil {
				return err
			}
			value, err := readSecret(providerSecret)
			if err != nil {
				return err
			}
			return a.storeSecret(command.Context(), engine, secrets.Scope{}, providerSecret, secrets.Binding{}, value, false)
		},
	}
}
