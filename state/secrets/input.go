package secrets

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"acq/kits"
	"acq/spec"
)

// MaxValue is the most bytes that a value may have.
const MaxValue = 64 << 10

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

// CheckName refuses a name that has no ACQ_SECRET_<NAME> variable, or would be read as a flag.
func CheckName(name string) error {
	if name == "" || len(name) > 64 || name[0] == '-' || strings.Trim(name, nameCharacters) != "" {
		// It is not quoted: a value is easily typed in a name's place.
		return errors.New("a secret's name is up to 64 letters, digits, underscores and dashes, and does not start with a dash")
	}
	return nil
}

// ParseValue reads a value as it was piped or pasted, without what an editor or a terminal puts around it.
func ParseValue(typed []byte) (spec.SecretValue, error) {
	const byteOrderMark, pasteStart, pasteEnd = "\ufeff", "\x1b[200~", "\x1b[201~"
	text := strings.TrimSpace(strings.TrimPrefix(string(typed), byteOrderMark))
	text = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(text, pasteStart), pasteEnd))
	if err := checkValue(text); err != nil {
		return spec.SecretValue{}, err
	}
	return spec.NewSecretValue(text), nil
}

// checkValue refuses what cannot be sent in an HTTP header.
func checkValue(text string) error {
	switch {
	case text == "":
		return errors.New("the value is empty")
	case len(text) > MaxValue:
		return fmt.Errorf("the value is longer than %s", kits.Size(MaxValue))
	case !utf8.ValidString(text):
		return errors.New("the value is not UTF-8 text")
	case strings.ContainsAny(text, "\r\n"):
		return errors.New("the value has more than one line, and is sent in an HTTP header; give one line")
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) }):
		return errors.New("the value holds a control or invisible character; copy it again")
	}
	return nil
}
