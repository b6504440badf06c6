package settings

import (
	"cmp"
	"path/filepath"

	"acq/state/bashacq"
)

// Bash says where the bash tool has its files. state and data are the standard folders, whatever acq's own variables say.
func (s *Settings) Bash(state, data string) bashacq.Files {
	at := func(variable, dir, name string) string { return cmp.Or(s.env[variable], filepath.Join(dir, name)) }
	files := bashacq.Files{
		Provenance: at("ACQ_PROVENANCE_DIR", state, "provenance"),
		Clones:     at("ACQ_MSB_CLONES_DIR", cmp.Or(s.env["ACQ_STATE_DIR"], state), "clones"),
		Secrets:    at("ACQ_SECRET_FILE_DIR", data, "secrets"),
	}
	beside := files.Secrets
	if filepath.Base(beside) == "secrets" {
		beside = filepath.Dir(beside)
	}
	files.Bindings, files.Index = at("ACQ_SECRET_META_DIR", beside, "secret-meta"), at("ACQ_SECRET_INDEX_FILE", beside, "secret-index")
	if dir := s.env["ACQ_SECRET_STORE_DIR"]; dir != "" {
		files.Secrets, files.Bindings, files.Index = dir, filepath.Join(dir, "meta"), filepath.Join(dir, "index")
	}
	return files
}
