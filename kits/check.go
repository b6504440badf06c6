package kits

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode"
)

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// CheckEnvName refuses a name that a POSIX shell cannot export.
func CheckEnvName(name string) error {
	if name == "" || strings.Trim(name, letters+digits+"_") != "" || strings.Contains(digits, name[:1]) {
		return fmt.Errorf("%q is not a variable name; use letters, digits and _, and start with a letter or _", name)
	}
	return nil
}

// CheckEnv refuses a variable that a kit or sandbox cannot set.
func CheckEnv(name, value string) error {
	if strings.HasPrefix(name, "ACQ_") {
		return fmt.Errorf("%s is reserved: acq sets the variables that start with ACQ_", name)
	}
	return errors.Join(CheckEnvName(name), CheckArg(value))
}

// CheckArg refuses text that the kernel would not pass to a program, as an argument or a variable's value.
func CheckArg(text string) error {
	const limit = 128<<10 - 1<<10
	if strings.ContainsRune(text, 0) {
		return errors.New("a program cannot be given text with a NUL character")
	}
	if len(text) > limit {
		return fmt.Errorf("a program cannot be given more than %s in one piece; put the text in a file", Size(limit))
	}
	return nil
}

// CheckArgv refuses a command that names no program.
func CheckArgv(argv []string) error {
	if len(argv) == 0 || strings.TrimSpace(argv[0]) == "" {
		return errors.New(`a command needs a program to run, as in ["sh", "-c", "make test"]`)
	}
	return nil
}

// CheckPortName refuses a name that is awkward in a listing or on a command line.
func CheckPortName(name string) error {
	if name == "" || len(name) > 64 || strings.Trim(name, letters+digits+"._-") != "" {
		return fmt.Errorf("%q is not a port name; use up to 64 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// MaxPath is the length of the longest path that Linux takes.
const MaxPath = 4095

// ErrLongPath refuses a path that is over [MaxPath].
var ErrLongPath = errors.New("a path is at most 4095 bytes long")

// GuestDir returns the clean form of an absolute guest path.
func GuestDir(text string) (string, error) {
	switch {
	case strings.HasPrefix(text, "~"):
		return "", fmt.Errorf("~ is not expanded in a guest path; write %q", AgentHome+text[1:])
	case !path.IsAbs(text):
		return "", fmt.Errorf("%q is not an absolute path in the guest; start it with /", text)
	case strings.ContainsFunc(text, unicode.IsControl):
		return "", fmt.Errorf("the path %q holds a control character", text)
	case strings.Contains(text+"/", "/../"):
		return "", fmt.Errorf("the path %q holds \"..\"; write %q", text, path.Clean(text))
	case len(text) > MaxPath:
		return "", ErrLongPath
	}
	return path.Clean(text), nil
}

// GuestPath is [GuestDir] for a place where something is written or mounted.
func GuestPath(text string) (string, error) {
	clean, err := GuestDir(text)
	if clean == "/" {
		return "", errors.New("this cannot be the guest's root; name a path below it")
	}
	for _, kernel := range []string{"/proc", "/sys", "/dev"} {
		if strings.HasPrefix(clean+"/", kernel+"/") && !strings.HasPrefix(clean+"/", "/dev/shm/") {
			return "", fmt.Errorf("%s belongs to the guest's kernel; name a path outside it", kernel)
		}
	}
	return clean, err
}

// ParseMode reads a file's permissions, in octal.
func ParseMode(text string) (uint32, error) {
	octal := strings.TrimPrefix(text, "0o")
	mode, err := strconv.ParseUint(octal, 8, 32)
	if err != nil || mode > 0o777 || len(octal) < 3 {
		return 0, fmt.Errorf("%q is not a file mode; write octal permissions from \"0000\" to \"0777\", such as \"0644\"", text)
	}
	return uint32(mode), nil
}

// ParseUnquotedMode is [ParseMode] for a bare number, which is octal only if it starts with 0:
// 420 is also how tools write 0644.
func ParseUnquotedMode(text string) (uint32, error) {
	if !strings.HasPrefix(text, "0") {
		return 0, fmt.Errorf("the mode %s could be octal or decimal; write octal permissions in quotes, such as \"0644\"", text)
	}
	return ParseMode(text)
}

// ParseUser reads an account's name or number.
func ParseUser(text string) (User, error) {
	switch text {
	case "root", "0":
		return Root, nil
	case "agent", "1000":
		return Agent, nil
	}
	return "", fmt.Errorf("a guest has no account %q; use \"agent\" (1000) or \"root\" (0)", text)
}

// DefaultUser is the account for a command that names none.
func (p Phase) DefaultUser() User {
	if p == Install {
		return Root
	}
	return Agent
}

// Phases lists the phases in the order in which they run.
func Phases() []Phase { return []Phase{Install, InitFiles, Startup} }

// Within reports whether a clean guest path is dir or lies below it.
func Within(name, dir string) bool {
	rest, found := strings.CutPrefix(name, dir)
	return found && (rest == "" || rest[0] == '/' || dir == "/")
}
