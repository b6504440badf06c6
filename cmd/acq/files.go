package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"
	"github.com/spf13/cobra"

	"acq/cmd/view"
	"acq/spec/project"
)

func appendFile(path string, flags int, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|flags, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// ignoreLocalFile keeps one person's layer out of a repository's commits.
func ignoreLocalFile() error {
	const ignoreFile = ".gitignore"
	info, err := os.Lstat(ignoreFile)
	if _, notRoot := os.Lstat(".git"); err != nil && notRoot != nil || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	rules, _ := os.ReadFile(ignoreFile)
	if slices.Contains(strings.Fields(string(rules)), project.LocalFileName) {
		return nil
	}
	line := project.LocalFileName + "\n"
	if len(rules) > 0 && !bytes.HasSuffix(rules, []byte("\n")) {
		line = "\n" + line
	}
	fmt.Printf("Added %s to %s.\n", project.LocalFileName, ignoreFile)
	return appendFile(ignoreFile, 0, []byte(line))
}

func (a *app) validateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "validate", Short: "Check the file and its kits, with no network", Example: "  acq validate", Args: cobra.NoArgs,
	}
	flags := a.addFileFlags(command, false)
	command.RunE = func(command *cobra.Command, _ []string) error {
		_, options, err := a.loadOptions(flags)
		if err == nil {
			err = project.ValidateFor(command.Context(), options, a.driverNames())
		}
		if err == nil {
			fmt.Println(project.FileName, "is valid.")
		}
		return err
	}
	return command
}

func (a *app) fmtCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "fmt", Short: "Rewrite the file in the standard layout", Example: "  acq fmt\n  acq fmt --check", Args: cobra.NoArgs,
	}
	check := command.Flags().Bool("check", false, "change nothing, and exit with 1 if a file would change")
	command.RunE = func(*cobra.Command, []string) error {
		dir, err := project.Find(".")
		if err != nil {
			return err
		}
		var result error
		for _, name := range []string{project.FileName, project.LocalFileName} {
			changed, err := editFile(dir, name, !*check, func(text []byte) ([]byte, error) { return project.Format(name, text) })
			if err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
			if changed {
				fmt.Println(name)
			}
			if changed && *check {
				result = errors.New("that is not the standard layout; `acq fmt` rewrites it")
			}
		}
		return result
	}
	return command
}

// editFile reports whether edit changes a project's file, and if write is set, replaces it.
func editFile(dir, name string, write bool, edit func([]byte) ([]byte, error)) (bool, error) {
	path, err := filepath.EvalSymlinks(filepath.Join(dir, name))
	if err != nil {
		return false, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return false, err
	}
	if !info.Mode().IsRegular() {
		return false, fmt.Errorf("%s is not a regular file", path)
	}
	before, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	after, err := edit(before)
	switch {
	case err != nil || bytes.Equal(before, after):
		return false, err
	case !write:
		return true, nil
	case !strings.HasPrefix(path, dir+string(filepath.Separator)):
		return false, fmt.Errorf("%s is a link to %s, outside the project, and was left as it is", name, path)
	}
	return true, atomicwriter.WriteFile(path, after, info.Mode().Perm())
}

func (a *app) lockCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "lock [--upgrade [NAME…]]", Short: "Pin remote kits, images and built-in tiers in the lockfile",
		Example: "  acq lock\n  acq lock --upgrade node",
	}
	flags := a.addFileFlags(command, false)
	upgrade := command.Flags().Bool("upgrade", false, "move the named pins, or all, to what their sources give now")
	command.RunE = func(command *cobra.Command, names []string) error {
		if len(names) > 0 && !*upgrade || *upgrade && flags.locked {
			return usagef("names go only with --upgrade, and --upgrade does not go with --locked")
		}
		engine, options, err := a.loadOptions(flags)
		if err != nil {
			return err
		}
		options.Upgrade, options.UpgradeOnly, options.Prune = *upgrade, names, !flags.locked
		file, err := project.Load(command.Context(), options)
		if err == nil {
			err = savePins(engine, file)
		}
		if err != nil {
			return err
		}
		for _, change := range file.LockChanges {
			fmt.Println(view.Line(change))
		}
		fmt.Println(project.LockFileName, "is up to date.")
		return nil
	}
	return command
}
