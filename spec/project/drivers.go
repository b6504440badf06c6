package project

import (
	"context"
	"maps"
	"slices"
)

// ValidateFor is [Validate] for an acq that has these drivers.
func ValidateFor(ctx context.Context, o Options, drivers []string) error {
	l, err := newLoader(o, nil)
	if err != nil {
		return err
	}
	l.offline = true
	if _, err = l.load(ctx); l.root == nil || ctx.Err() != nil {
		return err
	}
	l.checkDrivers(drivers)
	return l.problems.Err()
}

// checkDrivers is for the commands that ask no backend. A plan finds a wrong name by itself.
func (l *loader) checkDrivers(known []string) {
	all := l.byName()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		all[name].scope.Get(all[name].block, "driver").OneOf(known...)
	}
}
