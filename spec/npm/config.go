package npm

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"acq/kits/textfile"
)

// publicDomain is that of the registry which npm uses unless it is told otherwise.
const publicDomain = "npmjs.org"

// config is the user's own settings for npm. A project's .npmrc is never read: it could send their token anywhere.
type config struct {
	environ       []string
	env, settings map[string]string
}

func readConfig(environ []string) (config, error) {
	c := config{environ: environ, env: map[string]string{}, settings: map[string]string{}}
	given := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		c.env[name] = value
		const prefix = "npm_config_"
		if key, found := strings.CutPrefix(strings.ToLower(name), prefix); found && value != "" {
			if given[strings.ReplaceAll(key, "_", "-")] = value; strings.HasPrefix(key, "//") {
				given[name[len(prefix):]] = value
			}
		}
	}
	file := given["userconfig"]
	if home := cmp.Or(c.env["HOME"], c.env["USERPROFILE"]); file == "" && home != "" {
		file = filepath.Join(home, ".npmrc")
	}
	for _, name := range []string{given["globalconfig"], file} {
		if err := c.readFile(name); err != nil {
			return c, fmt.Errorf("reading npm's settings: %w", err)
		}
	}
	maps.Copy(c.settings, given)
	return c, nil
}

func (c config) readFile(name string) error {
	if !filepath.IsAbs(name) || name == os.DevNull {
		return nil
	}
	raw, err := textfile.ReadFS(os.DirFS(filepath.Dir(name)), filepath.Base(name), textfile.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	variable := regexp.MustCompile(`\$\{[^${}]+\}`)
	expand := func(text string) string {
		return variable.ReplaceAllStringFunc(text, func(name string) string { return c.env[strings.Trim(name, "${?}")] })
	}
	for line := range strings.Lines(strings.TrimPrefix(string(raw), "\ufeff")) {
		key, value, _ := strings.Cut(line, "=")
		if value = strings.TrimSpace(value); strings.IndexAny(value, `"'`) == 0 {
			value = strings.Trim(value, value[:1])
		} else if comment := strings.IndexAny(value, "#;"); comment >= 0 {
			value = strings.TrimSpace(value[:comment])
		}
		c.settings[expand(strings.TrimSpace(key))] = expand(value)
	}
	return err
}

// registry returns where a package is published, and the Authorization header for that place.
func (c config) registry(name string) (base *url.URL, authorization string, err error) {
	scope, _, _ := strings.Cut(name, "/")
	base, err = url.Parse(cmp.Or(c.settings[scope+":registry"], c.settings["registry"], "https://registry."+publicDomain))
	if err != nil || base.Host == "" {
		return nil, "", errors.New("npm's registry setting is not a URL; correct it in ~/.npmrc or NPM_CONFIG_REGISTRY")
	}
	basic := func(user, password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
	}
	if user := base.User; user != nil {
		password, _ := user.Password()
		base.User = nil
		return base, basic(user.Username(), password), nil
	}
	// As in npm, the longest path that has a credential counts.
	for place := "//" + base.Host + strings.TrimRight(base.Path, "/"); len(place) > 1; place = place[:strings.LastIndex(place, "/")] {
		get := func(key string) string { return cmp.Or(c.settings[place+"/:"+key], c.settings[place+":"+key]) }
		password, _ := base64.StdEncoding.DecodeString(get("_password")) // The registry refuses one that is wrong.
		switch {
		case get("_authToken") != "":
			return base, "Bearer " + get("_authToken"), nil
		case get("_auth") != "":
			return base, "Basic " + get("_auth"), nil
		case get("username") != "":
			return base, basic(get("username"), string(password)), nil
		}
	}
	return base, "", nil
}

// proxied is the environment, with npm's own proxy settings on top.
func (c config) proxied() []string {
	proxy := cmp.Or(c.settings["https-proxy"], c.settings["proxy"])
	if proxy == "false" || proxy == "null" {
		proxy = ""
	}
	return append(slices.Clip(c.environ), "HTTPS_PROXY="+proxy, "NO_PROXY="+c.settings["noproxy"])
}

// roots are the host's, and those that npm is told to trust.
func (c config) roots() (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(strings.ReplaceAll(c.settings["ca"], `\n`, "\n")))
	for _, name := range []string{c.settings["cafile"], c.env["NODE_EXTRA_CA_CERTS"]} {
		certificates, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("reading the certificates that npm trusts: %w", err)
		}
		roots.AppendCertsFromPEM(certificates)
	}
	return roots, nil
}
