// Package yamlerr words the errors in a program's own settings.
package yamlerr

import (
	"bytes"
	"fmt"
)

// Explain adds to a parser's error the likely cause that nobody can see: a no-break space, as pasted from a web page.
func Explain(err error, text []byte) error {
	before, _, found := bytes.Cut(text, []byte("\u00a0"))
	if err == nil || !found {
		return err
	}
	return fmt.Errorf("%w; line %d has a no-break space, so type a plain one there", err, bytes.Count(before, []byte("\n"))+1)
}
