// Package pyini reads INI files as Python's configparser does.
package pyini

import (
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/internal/charset"
)

// DefaultSection holds the entries that all others inherit.
const DefaultSection = "DEFAULT"

// The faults for which a caller may have advice.
var (
	ErrNoSection = errors.New("this setting is in no section")
	ErrRepeated  = errors.New("is already set")
	ErrNoValue   = errors.New("this line is neither `key = value` nor a [section]")
)

// Options choose a dialect.
type Options struct {
	// KeepCase leaves keys as they are written, and not in lower case.
	KeepCase bool
	// AllowNoValue takes a line that is only a key.
	AllowNoValue bool
	// InlineComments lets a semicolon after a space start a comment.
	InlineComments bool
	// FirstSection is for a file that starts with no header.
	FirstSection string
}

// Key returns name as entries have it.
func (o Options) Key(name string) string {
	if name = strings.TrimSpace(name); o.KeepCase {
		return name
	}
	return strings.ToLower(name)
}

// Entry is one setting.
type Entry struct {
	Key, Value string
	NoValue    bool
	Line       int
}

// File holds each section's entries, in order.
type File map[string][]Entry

// Entries returns what a section inherits and then its own entries, so the last of a key wins.
func (f File) Entries(section string) []Entry {
	return append(append([]Entry(nil), f[DefaultSection]...), f[section]...)
}

// Parse reads a file. With an error, it returns the line that has the fault.
func Parse(data []byte, options Options) (file File, line int, err error) {
	p := parser{Options: options, file: File{}, section: options.FirstSection, lineOf: map[[2]string]int{}}
	if p.section != "" {
		p.file[p.section] = nil
	}
	for raw := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(charset.UTF8(data)))) {
		line++
		if err := p.read(raw, line); err != nil {
			return nil, line, err
		}
	}
	p.endValue()
	return p.file, 0, nil
}

type parser struct {
	Options
	file    File
	section string
	lineOf  map[[2]string]int // By section and key.
	// value is the lines of the last entry, while one that is indented deeper than indent may add to them.
	value  []string
	indent int
}

func (p *parser) read(raw string, number int) error {
	line := strings.TrimSpace(raw)
	if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") {
		return nil
	}
	if p.InlineComments {
		line, _, _ = strings.Cut(line, " ;")
		line, _, _ = strings.Cut(line, "\t;")
		line = strings.TrimSpace(line)
	}
	indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
	if p.value != nil && (line == "" || indent > p.indent) {
		p.value = append(p.value, line)
		return nil
	}
	p.endValue()
	p.indent = indent
	switch end := strings.LastIndexByte(line, ']'); {
	case line == "":
		return nil
	case line[0] == '[' && end > 1:
		return p.startSection(line[1:end])
	}
	return p.startEntry(line, number)
}

func (p *parser) startSection(name string) error {
	entries, seen := p.file[name]
	if seen && name != DefaultSection {
		return fmt.Errorf("the section [%s] is there twice", name)
	}
	p.section, p.file[name] = name, entries
	return nil
}

func (p *parser) startEntry(line string, number int) error {
	entry := Entry{Key: p.Key(line), NoValue: true, Line: number}
	if separator := strings.IndexAny(line, "=:"); separator >= 0 {
		entry.Key, entry.NoValue = p.Key(line[:separator]), false
		p.value = []string{strings.TrimSpace(line[separator+1:])}
	}
	id := [2]string{p.section, entry.Key}
	switch {
	case p.section == "":
		return ErrNoSection
	case entry.Key == "" || entry.NoValue && !p.AllowNoValue:
		return ErrNoValue
	case p.lineOf[id] != 0:
		return fmt.Errorf("%s %w on line %d; remove one of the two", entry.Key, ErrRepeated, p.lineOf[id])
	}
	p.lineOf[id], p.file[p.section] = number, append(p.file[p.section], entry)
	return nil
}

func (p *parser) endValue() {
	if entries := p.file[p.section]; p.value != nil {
		entries[len(entries)-1].Value, p.value = strings.TrimRight(strings.Join(p.value, "\n"), "\n"), nil
	}
}
