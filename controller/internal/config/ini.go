package config

import (
	"cmp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/drover-project/drover/controller/internal/value"
)

type iniFile map[iniKey]*iniEntry

type iniKey struct{ section, name string }

type iniEntry struct {
	text string
	pos  value.Pos
}

func (f iniFile) get(section, name string) *iniEntry {
	return cmp.Or(f[iniKey{section, name}], f[iniKey{"DEFAULT", name}])
}

// parseINI follows Python's configparser, with ; starting a comment after a value.
func parseINI(data []byte, path string) (iniFile, error) {
	data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // It replaces what it can't read.
	file, pos := iniFile{}, value.Pos{File: path}
	var section string
	var last *iniEntry
	var lastIndent int
	for raw := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))) {
		pos.Line++
		line := withoutComment(raw)
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		separator := strings.IndexAny(line, "=:")
		switch {
		case line == "":
		case last != nil && indent > lastIndent:
			last.text = strings.TrimSpace(last.text + "\n" + line)
		case line[0] == '[' && strings.LastIndex(line, "]") > 1:
			section, last = line[1:strings.LastIndex(line, "]")], nil
		case separator < 1:
			return nil, value.Errorf(pos, "this line is neither `key = value` nor a [section]").WithHint("a comment starts with # or ;")
		case section == "":
			return nil, value.Errorf(pos, "this setting is in no section").WithHint("put the line [defaults] above it")
		default:
			key := iniKey{section, strings.ToLower(strings.TrimSpace(line[:separator]))}
			if first := file[key]; first != nil {
				return nil, value.Errorf(pos, "%s is already set on line %d", key.name, first.pos.Line).WithHint("remove one of the two")
			}
			last, lastIndent = &iniEntry{strings.TrimSpace(line[separator+1:]), pos}, indent
			file[key] = last
		}
	}
	return file, nil
}

func withoutComment(line string) string {
	line = strings.TrimSpace(line)
	if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
		return ""
	}
	line, _, _ = strings.Cut(line, " ;")
	line, _, _ = strings.Cut(line, "\t;")
	return strings.TrimSpace(line)
}
