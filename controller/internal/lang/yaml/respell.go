package yaml

import (
	"bytes"
	"errors"
	"strings"

	goyaml "go.yaml.in/yaml/v4"
)

// maxRespellings bounds the time, since each one parses the text again.
const maxRespellings = 50

// respell rewrites the place at which our parser stopped, if it is one of the
// few forms that Ansible's laxer parser takes. Otherwise it returns nil.
func respell(data []byte, err error) []byte {
	cause, ok := errors.AsType[*goyaml.LoadError](err)
	if !ok {
		return nil
	}
	lines, mark := bytes.SplitAfter(data, []byte("\n")), cause.Mark
	if mark.Line < 1 || mark.Line > len(lines) {
		return nil
	}
	line := []rune(string(lines[mark.Line-1]))
	column := min(max(mark.Column-1, 0), len(line))
	before, rest := string(line[:column]), string(line[column:])
	switch {
	case strings.Contains(cause.Message, "comment without preceding whitespace") && strings.HasPrefix(rest, "#"):
		rest = " " + rest
	case strings.HasPrefix(rest, "%YAML 1.2"):
		rest = strings.Replace(rest, "1.2", "1.1", 1)
	case strings.Contains(cause.Message, "cannot start any token") && len(rest) > 1 && rest[0] == '-' && strings.ContainsAny(rest[1:2], ",]}"):
		rest = "'-'" + rest[1:]
	default:
		return nil
	}
	lines[mark.Line-1] = []byte(before + rest)
	return bytes.Join(lines, nil)
}
