// Package trust tests enrolment, renewal, revocation, upgrades and the lab, through the real programs on loopback.
package trust
