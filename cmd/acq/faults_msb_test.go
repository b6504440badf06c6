//go:build msb

package main

import (
	"testing"

	"acq/drivers/msb"
)

func TestSoakOfMicroVMs(t *testing.T) { soak(t, msb.Name, killACQ) }

func TestRaceOfMicroVMs(t *testing.T) { race(t, msb.Name) }
