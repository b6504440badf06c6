package spec

import "slices"

// MovedHistoryPaths lists where these environments put agents' history, apart from its usual places.
func MovedHistoryPaths(envs ...map[string]string) []string {
	usual := HistoryPaths()
	return slices.DeleteFunc(HistoryPaths(envs...), func(path string) bool { return slices.Contains(usual, path) })
}
