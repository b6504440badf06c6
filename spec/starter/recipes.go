package starter

import (
	"bytes"
	"io/fs"
	"slices"
)

// A recipe installs the dependencies of a project that has all its files.
type recipe struct {
	// files are its triggers, too.
	files []string
	// holds is text that the first file must have.
	holds string
	// tools are what it runs, the language's own first.
	tools   []string
	command []string
	env     map[string]string
	// doubt says why it may fail even so.
	doubt string
}

// An ecosystem uses the first of its recipes that fits.
type ecosystem struct {
	// output is the folder that installs and builds fill.
	output  string
	recipes []recipe
}

func ecosystems() []ecosystem {
	words := func(all ...string) []string { return all }
	node := func(command []string, files ...string) recipe {
		return recipe{files: append(words("package.json"), files...), tools: words("node", command[0]), command: command}
	}
	pip := func(arguments string, files ...string) recipe {
		// Before Python 3.13, git does not ignore a virtual environment by itself.
		script := "python3 -m venv .venv && echo '*' >.venv/.gitignore && .venv/bin/pip install " + arguments
		return recipe{files: files, tools: words("python3"), command: words("sh", "-c", script)}
	}
	pnpm := node(words("pnpm", "install", "--frozen-lockfile"), "pnpm-lock.yaml")
	// Or it would put its store in the workspace, which is another mount than the home. Version 11 renamed the variable.
	pnpm.env = map[string]string{"npm_config_store_dir": pnpmStore, "pnpm_config_store_dir": pnpmStore}
	packaged, unpackaged := pip("-e .", "pyproject.toml"), pip("-e .", "pyproject.toml")
	packaged.holds = "[build-system]"
	unpackaged.holds, unpackaged.doubt = "[project]", "pyproject.toml has no [build-system], so pip may not be able to install it"
	return []ecosystem{
		{"node_modules", []recipe{
			pnpm,
			node(words("yarn", "install", "--immutable"), "yarn.lock", ".yarnrc.yml"),
			node(words("yarn", "install", "--frozen-lockfile"), "yarn.lock"),
			{files: words("package.json", "bun.lock"), tools: words("bun"), command: words("bun", "install", "--frozen-lockfile")},
			node(words("npm", "ci"), "npm-shrinkwrap.json"),
			node(words("npm", "ci"), "package-lock.json"),
			node(words("npm", "install", "--no-package-lock")),
		}},
		{"", []recipe{
			{files: words("go.mod", "go.sum"), tools: words("go"), command: words("go", "mod", "download")},
			{files: words("go.mod"), tools: words("go"), command: words("go", "mod", "download")},
		}},
		{".venv", []recipe{
			{files: words("pyproject.toml", "uv.lock"), tools: words("uv"), command: words("uv", "sync", "--frozen")},
			pip("-r requirements.txt -r requirements-dev.txt", "requirements.txt", "requirements-dev.txt"),
			pip("-r requirements.txt", "requirements.txt"),
			packaged, unpackaged,
		}},
		{"target", []recipe{
			{files: words("Cargo.toml", "Cargo.lock"), tools: words("cargo"), command: words("cargo", "fetch")},
			{files: words("Cargo.toml"), tools: words("cargo"), command: words("cargo", "fetch")},
		}},
	}
}

const pnpmStore = "/home/agent/.local/share/pnpm/store"

func (e ecosystem) recipeFor(project fs.FS) (recipe, bool) {
	const largestManifest = 4 << 20
	lacks := func(name string) bool {
		info, err := fs.Stat(project, name)
		return err != nil || !info.Mode().IsRegular()
	}
	holds := func(name, text string) bool {
		if info, err := fs.Stat(project, name); err != nil || info.Size() > largestManifest {
			return false
		}
		content, _ := fs.ReadFile(project, name)
		return bytes.Contains(content, []byte(text))
	}
	for _, r := range e.recipes {
		if !slices.ContainsFunc(r.files, lacks) && (r.holds == "" || holds(r.files[0], r.holds)) {
			return r, true
		}
	}
	return recipe{}, false
}
