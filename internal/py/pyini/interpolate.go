package pyini

import (
	"errors"
	"fmt"
	"strings"
)

const (
	// maxReferences is how deep %(name)s may lead, as in Python.
	maxReferences   = 10
	maxInterpolated = 64 << 20
)

// ErrStrayPercent is the fault of a value that Interpolate can't read.
var ErrStrayPercent = errors.New("a % in the value starts no %(key)s of its section; write %%")

// Interpolate replaces %% in a value, and %(name)s with what find gives for that name.
func Interpolate(text string, find func(name string) (string, bool)) (string, error) {
	var out strings.Builder
	err := interpolate(&out, text, find, 0)
	return out.String(), err
}

func interpolate(out *strings.Builder, text string, find func(string) (string, bool), depth int) error {
	for {
		before, after, found := strings.Cut(text, "%")
		out.WriteString(before)
		if !found {
			return nil
		}
		if rest, ok := strings.CutPrefix(after, "%"); ok {
			out.WriteByte('%')
			text = rest
			continue
		}
		name, rest, closed := strings.Cut(after, ")s")
		name, opened := strings.CutPrefix(name, "(")
		referred, known := find(name)
		if !opened || !closed || !known {
			return ErrStrayPercent
		}
		if depth >= maxReferences || out.Len() > maxInterpolated {
			return fmt.Errorf("the references to %%(%s)s go too deep", name)
		}
		if err := interpolate(out, referred, find, depth+1); err != nil {
			return err
		}
		text = rest
	}
}
