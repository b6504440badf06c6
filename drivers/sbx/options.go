// Package sbx runs sandboxes as Docker Sandboxes, through their command-line tool.
//
// sbx creates, stops and removes them, and holds their rules, secrets and mounts. All else goes through package relay,
// over one `sbx exec` that a supervisor holds for the whole boot. That also keeps sbx from stopping an idle sandbox.
package sbx

import "acq/drivers/kvm"

// Name is the driver's name.
const Name = "sbx"

// Device is what sbx needs on Linux. Only a test with a stand-in changes it.
var Device = kvm.Device

// Options are what the driver needs to know of the user.
type Options struct {
	// Dir holds volumes and what acq knows of each instance, and CacheDir what it can find out again.
	Dir, CacheDir string
	// Environ is the caller's. sbx gets only the part that concerns it.
	Environ []string
	// Trace, if set, hears of each call to sbx.
	Trace func(string)
}
