package project

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"acq/kits"
	"acq/kits/textfile"
)

// TriggerDigest covers the content of an install step's triggers, as [kits.Command.TriggerDigest] does.
// A folder counts with all that is below it, and a path that does not exist counts as that.
// It is empty for no paths.
func TriggerDigest(paths []string) (kits.Digest, error) {
	if len(paths) == 0 {
		return "", nil
	}
	sum := sha256.New()
	var quota textfile.Quota
	for i, trigger := range paths {
		folder := os.DirFS(filepath.Dir(trigger))
		err := fs.WalkDir(folder, filepath.Base(trigger), func(name string, entry fs.DirEntry, err error) error {
			var content []byte
			switch {
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case err != nil || entry.IsDir():
				return err
			case entry.Type().IsRegular():
				if err = quota.TakeFile(folder, name); err == nil {
					content, err = textfile.ReadFS(folder, name, kits.MaxBytes)
				}
				content = textfile.AnyLineEnds(content)
			case entry.Type() == fs.ModeSymlink:
				var target string
				target, err = fs.ReadLink(folder, name)
				content = []byte(target)
			}
			fmt.Fprintf(sum, "%d %q %o %s\n", i, name, entry.Type(), kits.DigestOf(content))
			return err
		})
		if errors.Is(err, textfile.ErrKitTooLarge) {
			return "", fmt.Errorf("the trigger %s is too large: a step's triggers are limited to 256 MiB and 20,000 files; name a smaller file that changes with it, such as a lockfile", trigger)
		} else if err != nil {
			return "", fmt.Errorf("the trigger %s cannot be read: %w", trigger, err)
		}
	}
	return kits.Digest(hex.EncodeToString(sum.Sum(nil))), nil
}
