// Package server tests drover serve and its clients through the binaries.
package server
