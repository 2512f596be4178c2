package playbook

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// KeyValues reads text such as `a=1 b="two words"`, as -e takes it. Words that
// are not pairs go under RawParams. The text is the user's, so it may hold templates.
func KeyValues(text string, pos diag.Pos) (*value.Dict, error) {
	return parsePairs(authored{text, pos, true}, false)
}

// authored is text from a playbook. Only if it was a template may its parts be templates.
type authored struct {
	text     string
	pos      diag.Pos
	template bool
}

func (a authored) part(text string) value.Value {
	if a.template {
		return value.Authored(text, a.pos)
	}
	return text
}

// parsePairs takes the pairs out of a module's text. In a free form command only
// the module's own options count as pairs.
func parsePairs(source authored, freeForm bool) (*value.Dict, error) {
	words, err := splitWords(source.text, source.pos)
	if err != nil {
		return nil, err
	}
	pairs := value.NewDict(1)
	pairs.Pos = source.pos
	var rest []byte
	for _, word := range words {
		if strings.Contains(word, "=") || strings.Contains(word, `\`) {
			decoded := unescape(word)
			key, val, isPair := cutPair(decoded)
			if isPair && (!freeForm || isCommandOption(key)) {
				pairs.Set(strings.TrimSpace(key), source.part(unquote(strings.TrimSpace(val))))
				continue
			}
			if !isPair && strings.Contains(decoded, "=") {
				word = strings.ReplaceAll(decoded, `\=`, "=")
			}
		}
		if len(rest) > 0 && rest[len(rest)-1] != '\n' {
			rest = append(rest, ' ')
		}
		rest = append(rest, word...)
	}
	if len(rest) > 0 {
		pairs.Set(RawParams, source.part(string(rest)))
	}
	return pairs, nil
}

func isCommandOption(key string) bool {
	switch key {
	case "chdir", "creates", "executable", "removes", "stdin", "stdin_add_newline", "strip_empty_ends", "warn":
		return true
	}
	return false
}

// cutPair cuts at the first = that neither starts the word nor is escaped.
func cutPair(word string) (key, val string, found bool) {
	for i := 1; i < len(word); i++ {
		if word[i] == '=' && word[i-1] != '\\' {
			return word[:i], word[i+1:], true
		}
	}
	return "", "", false
}

func unquote(text string) string {
	last := len(text) - 1
	if last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') && text[last-1] != '\\' {
		return text[1:last]
	}
	return text
}

// unescape decodes Python's escapes but the octal ones, which regular
// expressions need for their back references.
func unescape(word string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(word, `\`)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		quote := byte('"')
		if strings.HasPrefix(after, "'") {
			quote = '\''
		}
		r, _, tail, err := strconv.UnquoteChar(word[len(before):], quote)
		if err != nil || after[0] >= '0' && after[0] <= '7' {
			r, tail = '\\', after
		}
		out.WriteRune(r)
		word = tail
	}
}

// nesting follows the quotes and Jinja tags that are open.
type nesting struct {
	quote byte
	tags  [3]int
}

var jinjaTags = [3][2]string{{"{{", "}}"}, {"{%", "%}"}, {"{#", "#}"}}

func (n *nesting) read(piece string) {
	for i := range len(piece) {
		c := piece[i]
		if c != '"' && c != '\'' || i > 0 && piece[i-1] == '\\' {
			continue
		}
		switch n.quote {
		case 0:
			n.quote = c
		case c:
			n.quote = 0
		}
	}
	if strings.ContainsAny(piece, "{}") {
		for i, tag := range jinjaTags {
			n.tags[i] = max(0, n.tags[i]+strings.Count(piece, tag[0])-strings.Count(piece, tag[1]))
		}
	}
}

// opener is what is still open, or empty.
func (n *nesting) opener() string {
	for i, depth := range n.tags {
		if depth > 0 {
			return jinjaTags[i][0]
		}
	}
	if n.quote != 0 {
		return string(n.quote)
	}
	return ""
}

// splitWords splits at spaces and line ends outside quotes and Jinja tags. A word
// keeps the further spaces and the line end after it, so that a script can be put
// together again. A backslash that stands alone joins its line to the next.
func splitWords(text string, pos diag.Pos) ([]string, error) {
	var (
		words []string
		word  bytes.Buffer
		open  nesting
		begun bool
	)
	for lines, more := text, true; more; {
		var line string
		line, lines, more = strings.Cut(lines, "\n")
		joined := false
		for i, piece := range strings.Split(line, " ") {
			inside := open != nesting{}
			switch {
			case piece == `\` && open.quote == 0:
				joined = true
				continue
			case i > 0 && (inside || piece == ""):
				word.WriteByte(' ')
			case !inside && begun && piece != "":
				words = append(words, word.String())
				word.Reset()
			}
			word.WriteString(piece)
			open.read(piece)
			begun = true
		}
		if more && !joined {
			word.WriteByte('\n')
		}
	}
	if opener := open.opener(); opener != "" {
		return nil, diag.Errorf(pos, "the arguments have a %s that is never closed", opener).
			WithHint("close it, or write the arguments as a mapping (for a command, under cmd), which is taken as it is")
	}
	if begun {
		words = append(words, word.String())
	}
	return words, nil
}
