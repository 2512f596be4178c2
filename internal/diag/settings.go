package diag

import (
	"bytes"
	"fmt"
)

// ExplainYAML adds to a parser's error a likely cause that is hard to see, as in text pasted from a web page.
func ExplainYAML(err error, text []byte) error {
	if err == nil {
		return nil
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		switch rest := bytes.TrimLeft(line, " "); {
		case bytes.HasPrefix(rest, []byte("#")):
		case bytes.Contains(line, []byte("\u00a0")):
			return fmt.Errorf("%w; line %d has a no-break space, so type a plain one there", err, i+1)
		case bytes.HasPrefix(rest, []byte("\t")):
			return fmt.Errorf("%w; line %d is indented with a tab, and YAML takes only spaces", err, i+1)
		case bytes.HasPrefix(rest, []byte("```")):
			return fmt.Errorf("%w; line %d is a Markdown fence, so remove it", err, i+1)
		}
	}
	return err
}
