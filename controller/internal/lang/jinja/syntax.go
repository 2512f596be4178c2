package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Syntax holds the options that the template module and a `#jinja2:` header can
// set. An empty delimiter or newline means the default.
type Syntax struct {
	BlockStart, BlockEnd       string
	VariableStart, VariableEnd string
	CommentStart, CommentEnd   string
	LineStatement, LineComment string
	Newline                    string
	TrimBlocks, LstripBlocks   bool
	KeepTrailingNewline        bool
}

// DefaultSyntax is Ansible's: Jinja's own, with trim_blocks on.
func DefaultSyntax() Syntax { return Syntax{TrimBlocks: true}.filled() }

func (s Syntax) filled() Syntax {
	s.BlockStart, s.BlockEnd = cmp.Or(s.BlockStart, "{%"), cmp.Or(s.BlockEnd, "%}")
	s.VariableStart, s.VariableEnd = cmp.Or(s.VariableStart, "{{"), cmp.Or(s.VariableEnd, "}}")
	s.CommentStart, s.CommentEnd = cmp.Or(s.CommentStart, "{#"), cmp.Or(s.CommentEnd, "#}")
	s.Newline = cmp.Or(s.Newline, "\n")
	return s
}

// Set sets an option by its Jinja name, such as variable_start_string.
func (s *Syntax) Set(name string, v Value) error {
	texts := map[string]*string{
		"block_start_string": &s.BlockStart, "block_end_string": &s.BlockEnd,
		"variable_start_string": &s.VariableStart, "variable_end_string": &s.VariableEnd,
		"comment_start_string": &s.CommentStart, "comment_end_string": &s.CommentEnd,
		"line_statement_prefix": &s.LineStatement, "line_comment_prefix": &s.LineComment,
		"newline_sequence": &s.Newline,
	}
	flags := map[string]*bool{
		"trim_blocks": &s.TrimBlocks, "lstrip_blocks": &s.LstripBlocks,
		"keep_trailing_newline": &s.KeepTrailingNewline,
	}
	ok, want := false, ""
	switch {
	case texts[name] != nil:
		*texts[name], ok = v.(string)
		ok, want = ok || v == nil, "a string"
	case flags[name] != nil:
		*flags[name], ok = v.(bool)
		want = "True or False"
	default:
		return fmt.Errorf("there is no template option '%s'", name)
	}
	if !ok {
		return fmt.Errorf("the template option '%s' must be %s, not %s", name, want, value.TypeName(v))
	}
	return nil
}

func (s Syntax) validate() error {
	if s.BlockStart == s.VariableStart || s.BlockStart == s.CommentStart || s.VariableStart == s.CommentStart {
		return errors.New("the strings that start a block, a variable and a comment must all differ")
	}
	if s.Newline != "\n" && s.Newline != "\r\n" && s.Newline != "\r" {
		return errors.New(`newline_sequence must be \n, \r or \r\n`)
	}
	return nil
}

// appliesTo reports whether source has any Jinja. Ansible leaves a file with none byte for byte.
func (s Syntax) appliesTo(source string) bool {
	marks := []string{s.VariableStart, s.BlockStart, s.CommentStart, s.LineStatement, s.LineComment}
	return strings.HasPrefix(source, headerMark) ||
		slices.ContainsFunc(marks, func(mark string) bool { return mark != "" && strings.Contains(source, mark) })
}

const headerMark = "#jinja2:"

// readHeader applies a leading `#jinja2: name:value, ...` line and returns its length.
func (s *Syntax) readHeader(source string) (int, error) {
	if !strings.HasPrefix(source, headerMark) {
		return 0, nil
	}
	line, _, found := strings.Cut(source, "\n")
	if !found {
		return 0, errors.New("the #jinja2: header must end with a newline")
	}
	for pair := range strings.SplitSeq(line[len(headerMark):], ",") {
		name, text, found := strings.Cut(pair, ":")
		if !found {
			return 0, fmt.Errorf("the #jinja2: header needs name:value pairs, but has %q", pair)
		}
		name = strings.TrimSpace(name)
		v, ok := headerLiteral(strings.TrimSpace(text))
		if !ok {
			return 0, fmt.Errorf("'%s' in the #jinja2: header must be True, False or a quoted string", name)
		}
		if err := s.Set(name, v); err != nil {
			return 0, err
		}
	}
	*s = s.filled()
	return len(line) + 1, nil
}

func headerLiteral(text string) (Value, bool) {
	switch {
	case text == "True" || text == "False":
		return text == "True", true
	case text == "None":
		return nil, true
	case text != "" && (text[0] == '"' || text[0] == '\'') && quotedLength(text) == len(text):
		unquoted, err := unescape(text[1 : len(text)-1])
		return unquoted, err == nil
	}
	return nil, false
}
