// Package folderid tells a folder apart from all others, whatever it is renamed to.
package folderid

import "fmt"

// Of returns "" where the system does not say when a folder was made: a number alone is soon reused.
func Of(dir string) string {
	number, born := identify(dir)
	if born == 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d", number, born)
}
