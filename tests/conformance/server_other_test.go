//go:build !linux

package conformance

import "testing"

func checkAsJob(t *testing.T, _, _ string) { t.Skip("a server needs Linux") }
