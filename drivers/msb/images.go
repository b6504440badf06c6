//go:build linux || darwin

package msb

import "context"

// cachedDigest returns the digest of the manifest that msb holds for an image, or "".
func (d *driver) cachedDigest(ctx context.Context, image string) string {
	if d.ready() != nil {
		return ""
	}
	output, _ := d.msb.Ask(ctx, "image", "inspect", "--format", "json", "--", image)
	type cached struct{ Digest, Reference string }
	found, _ := findJSON(output, func(c cached) bool { return c.Digest != "" && c.Reference != "" })
	return found.Digest
}

func (d *driver) HasImage(ctx context.Context, image string) bool {
	return d.cachedDigest(ctx, image) != ""
}
