// Package output tests what drover play and drover run do with terminals, signals and readers.
package output
