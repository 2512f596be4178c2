package config

import (
	"errors"

	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyini"
)

func parseINI(data []byte, path string) (pyini.File, error) {
	file, line, err := pyini.Parse(data, pyini.Options{InlineComments: true})
	if err == nil {
		return file, nil
	}
	fault := &diag.Error{Pos: diag.Pos{File: path, Line: line}, Err: err}
	if errors.Is(err, pyini.ErrNoSection) {
		fault.Hint = "put the line [defaults] above it"
	} else if errors.Is(err, pyini.ErrNoValue) {
		fault.Hint = "a comment starts with # or ;"
	}
	return nil, fault
}
