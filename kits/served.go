package kits

import (
	"fmt"
	"slices"
	"strings"

	"acq/kits/netrule"
)

// ServedDir is where a guest sees the host folder that holds its [File.Served] files. Published kits know this path.
const ServedDir = "/var/lib/acq/host"

// ProvidersDir holds a folder for each [Provider], named by its ID.
const ProvidersDir = ServedDir + "/models/providers"

// A Provider is the model endpoint that a provider kit describes. It is only a claim: it binds no secret.
type Provider struct {
	ID        string       `json:"id"`
	Host      netrule.Rule `json:"host"`
	ModelsURL string       `json:"models_url"`
	KeyEnv    string       `json:"key_env"`
}

// CheckProviderID refuses what cannot name a provider, its folder and its secret.
func CheckProviderID(id string) error {
	if id == "" || len(id) > 32 || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" || strings.Trim(id, "-") != id {
		return fmt.Errorf("%q is not a provider's id; use up to 32 lower-case letters, digits and dashes", id)
	}
	return nil
}

// Slug is text in lower case, with one dash for each run of characters other than letters and digits.
func Slug(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
}

// ServedPath is where a guest finds the read-only file that its kit calls path.
func ServedPath(path string) string {
	return fmt.Sprintf("%s/kit-files/%.200s.%d", ServedDir, Slug(path), cksum([]byte(path)))
}

// cksum is POSIX's, which hash/crc32 cannot give: its bits run the other way, and it covers the length.
func cksum(data []byte) (sum uint32) {
	for length := len(data); length > 0; length >>= 8 {
		data = append(data, byte(length))
	}
	for _, b := range data {
		sum ^= uint32(b) << 24
		for range 8 {
			sum = sum<<1 ^ (sum>>31)*0x04c11db7
		}
	}
	return ^sum
}

// Served lists the files that the guest reads from the host, sorted.
func (s Setup) Served() (files []File) {
	for _, kit := range s.Kits {
		for _, file := range kit.Files {
			if file.Served {
				files = append(files, file)
			}
		}
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return slices.Compact(files)
}

// Providers lists those of the kits, in their order.
func (s Setup) Providers() (providers []Provider) {
	for _, kit := range s.Kits {
		if kit.Provider != nil {
			providers = append(providers, *kit.Provider)
		}
	}
	return providers
}
