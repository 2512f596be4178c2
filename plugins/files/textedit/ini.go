package textedit

import (
	"slices"
	"strings"
)

// Setting is an option, or a whole section, of an INI file.
type Setting struct {
	Section *string // Nil is the part before the first section.
	Option  string
	Values  []string
	// Having picks, among sections of the same name, the first that has these.
	Having []Condition

	Exclusive, AllowNoValue     bool
	NoExtraSpaces, IgnoreSpaces bool
	// ModifyInactive lets a line that is commented out be taken over.
	ModifyInactive bool
}

// Condition is an option that a section must have: with one of Values, if there are any.
type Condition struct {
	Option string
	Values []string
}

// assignment is a line that names an option.
type assignment struct {
	value             string
	inactive, noValue bool
}

func parseAssignment(line, option string) (a assignment, ok bool) {
	rest := strings.TrimLeft(line, " \t")
	if !strings.HasPrefix(rest, option) && (strings.HasPrefix(rest, "#") || strings.HasPrefix(rest, ";")) {
		rest, a.inactive = strings.TrimLeft(rest[1:], " \t"), true
	}
	if rest, ok = strings.CutPrefix(rest, option); !ok {
		return a, false
	}
	rest = strings.TrimLeft(strings.TrimSuffix(rest, "\n"), " \t")
	a.noValue = rest == ""
	rest, ok = strings.CutPrefix(rest, "=")
	a.value = strings.TrimLeft(rest, " \t")
	return a, ok || a.noValue
}

func (s Setting) line(option, value string) string {
	if s.NoExtraSpaces {
		return option + "=" + value + "\n"
	}
	return option + " = " + value + "\n"
}

func isHeader(line string) bool { return strings.HasPrefix(line, "[") }

func (s Setting) opens(line string) bool {
	rest, ok := strings.CutPrefix(strings.TrimLeft(line[1:], " \t"), strings.TrimSpace(*s.Section))
	return ok && strings.HasPrefix(strings.TrimLeft(rest, " \t"), "]")
}

// locate returns the lines of the section's body, which its header precedes, or -1.
func (s Setting) locate(all []string) (from, to int) {
	for from <= len(all) {
		to = len(all)
		if next := slices.IndexFunc(all[from:], isHeader); next >= 0 {
			to = from + next
		}
		named := from == 0 && s.Section == nil || from > 0 && s.Section != nil && s.opens(all[from-1])
		if named && s.satisfied(all[from:to]) {
			return from, to
		}
		from = to + 1
	}
	return -1, -1
}

func (s Setting) satisfied(body []string) bool {
	for _, c := range s.Having {
		has := func(line string) bool {
			a, ok := parseAssignment(line, c.Option)
			return ok && (len(c.Values) == 0 || slices.Contains(c.Values, a.value))
		}
		if !slices.ContainsFunc(body, has) {
			return false
		}
	}
	return true
}

func iniLines(text string) []string { return lines(ended(text)) }

// Remove returns text without the option, or without the section if no option is named, and a message.
func (s Setting) Remove(text string) (edited, message string) {
	all := iniLines(text)
	from, to := s.locate(all)
	if from < 0 || s.Option == "" && to == 0 {
		return text, "OK"
	}
	if s.Option == "" {
		return strings.Join(slices.Delete(all, max(from-1, 0), to), ""), "section removed"
	}
	body := slices.DeleteFunc(slices.Clone(all[from:to]), func(line string) bool {
		a, ok := parseAssignment(line, s.Option)
		return ok && !a.inactive && (s.Exclusive || slices.Contains(s.Values, a.value))
	})
	if len(body) == to-from {
		return text, "OK"
	}
	return strings.Join(slices.Replace(all, from, to, body...), ""), "option changed"
}

// Ensure returns text with the option set, and a message.
func (s Setting) Ensure(text string) (edited, message string) {
	all := iniLines(text)
	from, to := s.locate(all)
	if from < 0 {
		return s.addSection(all)
	}
	if s.Option == "" {
		return text, "OK"
	}
	body, message := s.setOption(slices.Clone(all[from:to]))
	if slices.Equal(body, all[from:to]) {
		return text, "OK"
	}
	return strings.Join(slices.Replace(all, from, to, body...), ""), message
}

func (s Setting) addSection(all []string) (edited, message string) {
	if s.Section != nil {
		all = append(all, "["+*s.Section+"]\n")
	}
	values := s.Values
	for _, c := range s.Having {
		switch {
		case c.Option == s.Option:
			values = append(slices.Clone(values), c.Values...)
		case len(c.Values) == 0 && s.AllowNoValue:
			all = append(all, c.Option+"\n")
		default:
			for _, value := range c.Values {
				all = append(all, s.line(c.Option, value))
			}
		}
	}
	if s.Option == "" {
		return strings.Join(all, ""), "only section added"
	}
	return strings.Join(append(all, s.lines(values)...), ""), "section and option added"
}

// lines returns the option's lines for the distinct values, or its bare name if there are none.
func (s Setting) lines(values []string) (all []string) {
	for _, value := range values {
		if line := s.line(s.Option, value); !slices.Contains(all, line) {
			all = append(all, line)
		}
	}
	if len(all) == 0 {
		return []string{s.Option + "\n"}
	}
	return all
}

func (s Setting) setOption(body []string) (_ []string, message string) {
	missing := s.lines(s.Values)
	var spare []int // Lines of the option that hold none of the wanted values.
	for i, line := range body {
		a, ok := parseAssignment(line, s.Option)
		if !ok || a.inactive && !s.ModifyInactive {
			continue
		}
		wanted := s.line(s.Option, a.value)
		if a.noValue && (len(s.Values) == 0 || a.value == "" && s.AllowNoValue) {
			wanted = s.Option + "\n"
		}
		at := slices.Index(missing, wanted)
		if at < 0 {
			spare = append(spare, i)
			continue
		}
		missing = slices.Delete(missing, at, at+1)
		if !s.IgnoreSpaces || a.inactive {
			body[i] = wanted
		}
	}
	if s.Exclusive {
		for _, i := range spare {
			body[i] = ""
			if len(missing) > 0 {
				body[i], missing = missing[0], missing[1:]
			}
		}
	}
	if len(missing) == 0 {
		return body, "option changed"
	}
	// New lines go before the blank lines and comments that end the section.
	at := len(body)
	for at > 0 && isFiller(body[at-1]) {
		at--
	}
	return slices.Insert(body, at, missing...), "option added"
}

func isFiller(line string) bool {
	line = strings.TrimLeft(line, " \t")
	return line == "" || strings.IndexAny(line, "\n#;") == 0
}
