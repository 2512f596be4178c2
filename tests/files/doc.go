// Package files tests, through real binaries, how files travel and what happens when that goes wrong.
package files
