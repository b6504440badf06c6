//go:build !linux && !darwin

package folderid

func identify(string) (number uint64, born int64) { return 0, 0 }
