package filetree

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/py/pyre"
	"github.com/drover-project/drover/internal/sys/safefile"
)

// Fragments are the files of a directory, to be joined in the order of their names.
type Fragments struct {
	Dir          string
	Regexp       string // If set, only names that it matches.
	Delimiter    string // A line between fragments, in which \n and the like are escapes.
	IgnoreHidden bool
}

// List returns the fragments' paths.
func (f Fragments) List() ([]string, error) {
	if info, err := os.Stat(f.Dir); safefile.Missing(err) {
		return nil, fmt.Errorf("Source (%s) does not exist", f.Dir) //nolint:staticcheck // Ansible's wording.
	} else if err == nil && !info.IsDir() {
		return nil, fmt.Errorf("Source (%s) is not a directory", f.Dir) //nolint:staticcheck // Ansible's wording.
	}
	pattern, err := pyre.Compile(f.Regexp, 0)
	if err != nil {
		return nil, fmt.Errorf("regexp is not a valid regular expression: %w", err)
	}
	children, err := os.ReadDir(f.Dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, child := range children {
		matches, err := pattern.Contains(child.Name())
		if err != nil {
			return nil, err
		}
		path := Join(f.Dir, child.Name())
		if info, err := os.Stat(path); matches && err == nil && info.Mode().IsRegular() && (!f.IgnoreHidden || child.Name()[0] != '.') {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// Join writes the fragments at paths, each starting on a line of its own. read copies one fragment.
func (f Fragments) Join(to io.Writer, paths []string, read func(to io.Writer, path string) error) error {
	delimiter := unescape(f.Delimiter)
	if delimiter != "" && !strings.HasSuffix(delimiter, "\n") {
		delimiter += "\n"
	}
	between := ""
	for _, path := range paths {
		if _, err := io.WriteString(to, between); err != nil {
			return err
		}
		var last lastByte
		if err := read(io.MultiWriter(to, &last), path); err != nil {
			return err
		}
		if between = delimiter; last != '\n' {
			between = "\n" + delimiter
		}
	}
	return nil
}

type lastByte byte

func (b *lastByte) Write(data []byte) (int, error) {
	if len(data) > 0 {
		*b = lastByte(data[len(data)-1])
	}
	return len(data), nil
}

func unescape(text string) string {
	var out strings.Builder
	for text != "" {
		if char, _, rest, err := strconv.UnquoteChar(text, 0); text[0] == '\\' && err == nil {
			out.WriteRune(char)
			text = rest
			continue
		}
		out.WriteByte(text[0])
		text = text[1:]
	}
	return out.String()
}
