//go:build linux

package guest

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"acq/drivers/local/rootfs"
	"acq/kits"
	"acq/kits/program"
)

// environment lays a command's own variables over the supervisor's, and those over the image's.
func (s *server) environment(command execRequest, dir string) map[string]string {
	env := map[string]string{"PATH": program.SystemPath + ":/usr/local/go/bin", "SHELL": rootfs.Shell(), "LANG": "C.UTF-8"}
	maps.Copy(env, s.boot.Layout.Env)
	maps.Copy(env, map[string]string{
		"PATH": completePath(env["PATH"]), "PWD": dir,
		"HOME": command.User.Home(), "USER": string(command.User), "LOGNAME": string(command.User),
	})
	maps.Copy(env, *s.env.Load())
	maps.Copy(env, command.Env)
	if s.boot.Layout.Image != "" {
		env[rootfs.LoginPath] = env["PATH"]
	}
	return env
}

// completePath adds where installers put the agent's programs, and where sudo and the guest program's tools are.
func completePath(searchPath string) string {
	folders := append([]string{kits.AgentHome + "/.local/bin"}, filepath.SplitList(searchPath)...)
	for _, folder := range filepath.SplitList(program.SystemPath) {
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return strings.Join(folders, ":")
}
