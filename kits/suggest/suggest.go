// Package suggest words the hint that follows an unknown name.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Nearest returns the known name that given most likely stands for.
func Nearest(given string, known []string) (string, bool) {
	best, least := "", min(3, 1+(len(given)+1)/2)
	for _, name := range known {
		if max(len(name)-len(given), len(given)-len(name)) > least {
			continue
		}
		distance := levenshtein.Distance(strings.ToLower(given), strings.ToLower(name), nil)
		if distance < least || distance == least && name < best {
			best, least = name, distance
		}
	}
	return best, best != ""
}

// Hint is a sentence that offers the nearest known name, or else lists them when they are few.
func Hint(given string, known []string) string {
	if name, ok := Nearest(given, known); ok {
		return fmt.Sprintf("Did you mean %q?", name)
	}
	if len(known) == 0 || len(known) > 24 {
		return ""
	}
	return "Choose from: " + strings.Join(slices.Sorted(slices.Values(known)), ", ") + "."
}
