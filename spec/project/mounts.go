package project

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"

	"acq/kits"
	"acq/kits/textfile"
	"acq/spec"
	"acq/spec/blocks"
	"acq/spec/expr"
	"acq/spec/hostpath"
)

func (l *loader) workspaces(i instance) []spec.Workspace {
	var all []spec.Workspace
	paths := distinct[string]{}
	for _, block := range i.block.Of("workspace") {
		written := i.scope.Get(block, "path")
		if written.Raw.IsNull() {
			written.Raw = cty.StringVal(".")
		}
		workspace, _ := expr.Parse(written, l.host.workspace)
		target := &workspace
		// Having no label, a workspace of sandbox.local.hcl joins the one with the same path.
		earlier := paths[workspace.Path]
		joins := earlier != nil && earlier.At.Filename != block.At.Filename
		if joins {
			target = &all[slices.IndexFunc(all, func(w spec.Workspace) bool { return w.Path == workspace.Path })]
		}
		l.readSharing(i.scope, block, target)
		if !joins && paths.add(i.scope, block, "workspace", workspace.Path) {
			all = append(all, workspace)
		}
	}
	for at := range all {
		if all[at].Mode == spec.Cloned {
			all[at].Private, all[at].GitDir = nil, "" // All of a clone is private.
		}
	}
	return all
}

func (l *loader) readSharing(scope expr.Scope, block *blocks.Block, workspace *spec.Workspace) {
	if text, ok := scope.Get(block, "mode").OneOf(string(spec.ReadWrite), string(spec.ReadOnly), string(spec.Cloned)); ok {
		workspace.Mode = spec.WorkspaceMode(text)
	}
	private := workspace.Private
	for _, folder := range expr.ParseEach(scope.List(block, "private"), parsePrivate) {
		private = append(private, textfile.Spelled(folder, func(name string) (fs.FileInfo, error) { return l.host.stat(filepath.Join(workspace.Path, name)) }))
	}
	private = sortedSet(private)
	// A folder inside a private one is private already.
	workspace.Private = nil
	for _, folder := range private {
		covered := false
		for parent := path.Dir(folder); parent != "." && !covered; parent = path.Dir(parent) {
			_, covered = slices.BinarySearch(private, parent)
		}
		if !covered {
			workspace.Private = append(workspace.Private, folder)
		}
	}
}

func parsePrivate(text string) (string, error) {
	folder := path.Clean(text)
	switch {
	case folder == "." || !filepath.IsLocal(folder) || strings.Contains(folder, `\`) || strings.ContainsFunc(folder, unicode.IsControl):
		return "", fmt.Errorf(`%q is not a folder inside the workspace; write a relative path with /, such as "web/node_modules"`, text)
	case len(folder) > kits.MaxPath:
		return "", kits.ErrLongPath
	case strings.ContainsAny(folder, "*?"):
		return "", errors.New("a private folder is named in full; patterns are not expanded")
	case hostpath.InGitDir(folder):
		return "", errors.New("git's own folder cannot be private")
	}
	return folder, nil
}

func (i instance) hostPorts() []spec.HostPort {
	var all []spec.HostPort
	guests := distinct[uint16]{}
	for _, block := range i.block.Of("host_port") {
		i.scope.Fail(block.At, "Invalid name", kits.CheckPortName(block.Label))
		port := spec.HostPort{Name: block.Label, Host: readPort(i.scope.Get(block, "host"))}
		port.Guest = port.Host
		if guest := i.scope.Get(block, "guest"); !guest.Raw.IsNull() {
			port.Guest = readPort(guest)
		}
		if guests.add(i.scope, block, "guest port", port.Guest) {
			all = append(all, port)
		}
	}
	slices.SortFunc(all, func(a, b spec.HostPort) int { return strings.Compare(a.Name, b.Name) })
	return all
}

func (l *loader) sockets(i instance) []spec.Socket {
	byGuest := map[string]spec.Socket{}
	guests := distinct[string]{}
	for _, block := range i.block.Of("socket") {
		var socket spec.Socket
		socket.Host, _ = expr.Parse(i.scope.Get(block, "host"), l.host.path)
		socket.Guest, _ = expr.Parse(i.scope.Get(block, "guest"), kits.GuestPath)
		earlier := guests[socket.Guest]
		if earlier != nil && earlier.At.Filename != block.At.Filename || guests.add(i.scope, block, "guest path", socket.Guest) {
			byGuest[socket.Guest] = socket
		}
	}
	return slices.SortedFunc(maps.Values(byGuest), func(a, b spec.Socket) int { return strings.Compare(a.Guest, b.Guest) })
}

// checkMounts refuses a volume that would hide a workspace.
func (i instance) checkMounts(machine spec.Machine) {
	for _, workspace := range machine.Workspaces {
		at := filepath.ToSlash(workspace.Path)
		if slices.ContainsFunc(machine.Volumes, func(volume kits.Volume) bool { return volume.Path == at }) {
			i.scope.Errorf(i.block.At, "Mounts conflict", "%s is both a workspace and a volume. For folders of which the sandbox has its own copy, use private.", at)
		}
	}
}
