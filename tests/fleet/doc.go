// Package fleet tests the packages, the unit and the docs on throw-away hosts under real systemd.
// Its tests carry the build tag fleet, and `make test-fleet` runs them.
package fleet
