//go:build linux || darwin

package msb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/moby/sys/atomicwriter"

	"acq/drivers"
	"acq/drivers/clitool"
	"acq/kits/tree"
)

// A rootCopy describes a folder whose rootFile holds what a guest has written on top of its image.
type rootCopy struct {
	FormatVersion int `json:"format_version"`
	// Image and Digest, its manifest's, name the only image that the disk fits.
	Image  string `json:"image"`
	Digest string `json:"digest"`
	// Native says that the folder is also a snapshot that 0.6 can create from.
	Native bool `json:"native,omitempty"`
}

const (
	rootCopyFile   = "acq-root.json"
	rootCopyFormat = 1
	// rootFile is a raw disk, under the name that 0.6 gives it.
	rootFile = "upper.ext4"
	// artifactFile describes one of msb's snapshots.
	artifactFile = "snapshot.json"
)

// Folders in an instance's folder, or a snapshot's.
const (
	// rootFolder is a [rootCopy]. An instance has one only if that is its disk.
	rootFolder = "root"
	// scratchFolder holds what is not whole yet, or no longer needed.
	scratchFolder = "scratch"
)

func readRootCopy(dir string) (root rootCopy, err error) {
	file := filepath.Join(dir, rootCopyFile)
	text, err := os.ReadFile(file)
	if err != nil {
		return root, fmt.Errorf("the snapshot is gone, or was never finished: %w", err)
	}
	err = json.Unmarshal(text, &root)
	switch {
	case root.FormatVersion > rootCopyFormat:
		return root, fmt.Errorf("%s has format %d; upgrade acq", file, root.FormatVersion)
	case err != nil, root.Digest == "":
		return root, fmt.Errorf("%s is damaged", file)
	}
	_, err = os.Stat(filepath.Join(dir, rootFile))
	return root, err
}

// stopped inspects an instance whose disks are about to be copied.
func (d *driver) stopped(ctx context.Context, ref drivers.Ref) (inspection, error) {
	found, status, err := d.present(ctx, ref)
	if err == nil && status != drivers.Stopped {
		err = fmt.Errorf("%s is %s, so its disk cannot be copied", ref.Name, status)
	}
	return found, err
}

// copyRoot makes a [rootCopy] of a stopped instance, as the rootFolder in scratch.
func (d *driver) copyRoot(ctx context.Context, msb tool, source inspection, scratch string) error {
	to := filepath.Join(scratch, rootFolder)
	if source.Config.Image.OCI.RootDisk.Kind == "disk-image" { // msb does not snapshot a disk that it was handed.
		return tree.Copy(d.store.InstanceDir(source.Name).File(rootFolder), to)
	}
	root := rootCopy{FormatVersion: rootCopyFormat, Image: source.Config.Image.OCI.Reference, Digest: source.Config.ManifestDigest, Native: !d.version.atLeast("0.7.0")}
	from := "--from-sandbox"
	if root.Native {
		from = "--from"
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	defer dropArtifacts(ctx, msb, scratch)
	if _, err := msb.run(ctx, clitool.CreateTimeout, nil, "snapshot", "create", source.Name, from, source.Name, "--dest-dir", artifactsDir(scratch)); err != nil {
		return err
	}
	made := artifacts(scratch)
	if len(made) != 1 {
		return errors.New("`msb snapshot create` left no snapshot that this acq can find")
	}
	// msb lists its snapshots, and migrates or prunes them as it sees fit. So acq keeps the files, and msb forgets them.
	var err error
	disk := filepath.Join(to, rootFile)
	if root.Native {
		described := filepath.Join(to, artifactFile)
		err = errors.Join(os.Link(filepath.Join(made[0], rootFile), disk), os.Link(filepath.Join(made[0], artifactFile), described), flush(described))
	} else {
		err = flatten(made[0], disk)
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(root)
	return errors.Join(err, flush(disk), atomicwriter.WriteFile(filepath.Join(to, rootCopyFile), text, 0o600), flush(to))
}

func artifactsDir(scratch string) string { return filepath.Join(scratch, "msb") }

// artifacts lists the snapshots that msb has made in scratch. 0.7 puts them in a folder for their group.
func artifacts(scratch string) (dirs []string) {
	_ = filepath.WalkDir(artifactsDir(scratch), func(path string, _ os.DirEntry, _ error) error {
		if filepath.Base(path) == artifactFile {
			dirs = append(dirs, filepath.Dir(path))
		}
		return nil
	})
	return dirs
}

// dropArtifacts takes those off msb's list. A failure leaves only a line there, and must not block a removal for good.
func dropArtifacts(ctx context.Context, msb tool, scratch string) {
	for _, artifact := range artifacts(scratch) {
		_ = msb.Do(ctx, "snapshot", "rm", "--force", artifact)
	}
	_ = tree.Remove(artifactsDir(scratch))
}

func dropScratch(ctx context.Context, msb tool, scratch string) error {
	dropArtifacts(ctx, msb, scratch)
	return tree.Remove(scratch)
}

// flush makes files, or the names in folders, durable.
func flush(paths ...string) (failures error) {
	for _, path := range paths {
		file, err := os.Open(path)
		if err == nil {
			err = errors.Join(file.Sync(), file.Close())
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// source readies a new instance's disks, and returns the flags that say what its root is made from.
// It returns none for a copy that an earlier call has booted, which must not be written over.
func (d *driver) source(ctx context.Context, msb tool, name string, config drivers.Config) ([]string, error) {
	if config.From.Name == "" && config.Snapshot.ID == "" {
		return imageFlags(rootDisk, config.Machine.ImageRef())
	}
	if _, status, err := d.inspect(ctx, drivers.Ref{Name: name}); status != drivers.Absent {
		return nil, err
	}
	dir := d.store.InstanceDir(name)
	scratch := dir.File(scratchFolder)
	if err := errors.Join(dropScratch(ctx, msb, scratch), tree.Remove(dir.File(rootFolder)), d.dropUnlisted(name), os.MkdirAll(scratch, 0o700)); err != nil {
		return nil, err
	}
	if config.Snapshot.ID != "" {
		return d.restore(ctx, msb, name, config)
	}
	source, err := d.stopped(ctx, config.From)
	if err == nil {
		err = d.copyRoot(ctx, msb, source, scratch)
	}
	if err != nil {
		return nil, err
	}
	return d.rootFlags(ctx, name, config, filepath.Join(scratch, rootFolder), func(from, to string) error {
		return errors.Join(os.Rename(from, to), flush(string(dir)))
	})
}

func imageFlags(disk, image string) ([]string, error) {
	// msb would take a path as a host folder to run in.
	if first := []rune(image + " ")[0]; !unicode.IsLetter(first) && !unicode.IsDigit(first) {
		return nil, fmt.Errorf("%q is not the name of an OCI image", image)
	}
	return []string{"--root-disk", disk, "--", image}, nil
}

// rootFlags has `msb create` boot from a [rootCopy], so that every setting is in force from the first moment.
// 0.7's `restore` cannot give secrets, interception, host CAs or DNS settings. There, place puts the copy in the instance's folder, to be its disk.
func (d *driver) rootFlags(ctx context.Context, name string, config drivers.Config, from string, place func(from, to string) error) ([]string, error) {
	root, err := readRootCopy(from)
	if err != nil {
		return nil, err
	}
	dir := d.store.InstanceDir(name)
	native := root.Native && !d.version.atLeast("0.7.0")
	// msb expands variables in the one, and splits options off the other.
	if misread := map[bool]string{true: "${", false: ":"}[native]; strings.Contains(d.Dir, misread) {
		return nil, fmt.Errorf("msb cannot take a disk from %s, because of its %q; set ACQ_DATA_DIR to another folder", d.Dir, misread)
	}
	if native {
		file := filepath.Join(dir.File(scratchFolder), "create.json")
		path, err := json.Marshal(from)
		return []string{"--conf", file}, errors.Join(err, os.WriteFile(file, fmt.Appendf(nil, `{"image":{"snapshot":%s}}`, path), 0o600))
	}
	if err := place(from, dir.File(rootFolder)); err != nil {
		return nil, err
	}
	// msb finds an image in its cache only by the name that it came under, which may have moved on.
	image := config.Machine.ImageRef()
	if d.cachedDigest(ctx, image) != root.Digest {
		repository, _, _ := strings.Cut(root.Image, "@")
		image = repository + "@" + root.Digest
	}
	return imageFlags(filepath.Join(dir.File(rootFolder), rootFile)+":format=raw", image)
}
