//go:build linux

package confine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"acq/kits"
)

// AgentID is the user and group ID of the agent. It is the only ID that a guest has.
const AgentID = 1000

// Sudo stands in for sudo in a guest, and returns the exit status. Root is a nested user namespace
// that shows the same ID as 0. It owns no other namespace, so it can undo none of the guest's mounts.
func Sudo(args []string) int {
	user, argv, err := parseSudo(args)
	if err != nil {
		fmt.Fprintln(os.Stderr, "sudo:", err)
		return 1
	}
	if len(argv) == 0 {
		return 0
	}
	status, err := runAs(user, argv)
	if err != nil {
		fmt.Fprintln(os.Stderr, "sudo:", err)
	}
	return status
}

// parseSudo also sets the variables that the command is to see.
func parseSudo(args []string) (user kits.User, argv []string, err error) {
	name, shell := "root", []string(nil)
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		option := args[0]
		args = args[1:]
		switch {
		case option == "--":
			return finishSudo(name, shell, args)
		case (option == "-u" || option == "--user") && len(args) > 0:
			name, args = args[0], args[1:]
		case strings.HasPrefix(option, "--user="):
			name = strings.TrimPrefix(option, "--user=")
		case option == "-i" || option == "--login":
			shell = []string{"-l"}
		case option == "-s" || option == "--shell":
			shell = []string{}
		case strings.Trim(option, "-nEHSkKv") == "", option == "--non-interactive", strings.HasPrefix(option, "--preserve-env"):
			// There is no password, and the environment is always kept.
		default:
			return "", nil, fmt.Errorf("this sandbox's sudo does not have %s", option)
		}
	}
	return finishSudo(name, shell, args)
}

func finishSudo(name string, shell, args []string) (kits.User, []string, error) {
	user, known := map[string]kits.User{"root": kits.Root, "#0": kits.Root, "agent": kits.Agent, "#1000": kits.Agent}[name]
	if !known {
		return "", nil, fmt.Errorf("this sandbox has only the users root and agent, not %s", name)
	}
	err := errors.Join(os.Setenv("HOME", user.Home()), os.Setenv("USER", string(user)), os.Setenv("LOGNAME", string(user)))
	for ; len(args) > 0 && strings.Index(args[0], "=") > 0; args = args[1:] {
		variable, value, _ := strings.Cut(args[0], "=")
		err = errors.Join(err, os.Setenv(variable, value))
	}
	if shell != nil && len(args) == 0 {
		args = append([]string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}, shell...)
	}
	return user, args, err
}

func runAs(user kits.User, argv []string) (int, error) {
	id := AgentID
	if user == kits.Root {
		id = 0
	}
	runtime.LockOSThread()
	if _, err := install(ownerRules(), 0); err != nil {
		return 1, err
	}
	command := exec.Command(argv[0], argv[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if id != os.Getuid() {
		command.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		command.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getuid(), Size: 1}}
		command.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: id, HostID: os.Getgid(), Size: 1}}
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	if err := command.Start(); err != nil {
		return StartStatus(err), err
	}
	go func() {
		for received := range signals {
			// A terminal sends these two to the command itself.
			if received != syscall.SIGINT && received != syscall.SIGQUIT {
				_ = command.Process.Signal(received)
			}
		}
	}()
	_ = command.Wait() // The status says how it ended.
	return ExitStatus(command.ProcessState.Sys().(syscall.WaitStatus)), nil
}

// ExitStatus is what a shell would report for a process that ended so.
func ExitStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// StartStatus is what a shell would report for a command that could not be started.
func StartStatus(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127
	}
	return 126
}
