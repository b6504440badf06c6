package main

import (
	"path/filepath"
	"sync"

	"acq/apply"
	"acq/drivers"
	"acq/drivers/local"
	"acq/drivers/msb"
	"acq/drivers/sbx"
)

// runHelper returns unless a driver has started this process as one of its own.
func runHelper() {
	local.Main()
	msb.Main()
	sbx.Main()
}

// backends lists the drivers, in order of preference.
func (a *app) backends(dirs folders, trace func(string)) []*apply.Backend {
	backend := func(name string, open func(dir string) (drivers.Driver, error)) *apply.Backend {
		return &apply.Backend{Name: name, Open: sync.OnceValues(func() (drivers.Driver, error) { return open(filepath.Join(dirs.data, name)) })}
	}
	return []*apply.Backend{
		backend(msb.Name, func(dir string) (drivers.Driver, error) {
			return msb.New(msb.Options{Dir: dir, CacheDir: filepath.Join(dirs.cache, msb.Name), Environ: a.environ, Trace: trace})
		}),
		backend(sbx.Name, func(dir string) (drivers.Driver, error) {
			return sbx.New(sbx.Options{Dir: dir, CacheDir: filepath.Join(dirs.cache, sbx.Name), Environ: a.environ, Trace: trace})
		}),
		backend(local.Name, func(dir string) (drivers.Driver, error) {
			return local.New(local.Options{Dir: dir, Hidden: append(dirs.reserved(), dirs.home), Environ: a.environ})
		}),
	}
}
