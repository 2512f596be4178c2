// Package secret remembers which texts are secret, finds them in other text,
// and follows them through what templates make of them.
package secret

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/py/pyjson"
)

const (
	// Shorter values, such as "80" or "yes", would mask ordinary text and so give themselves away.
	shortest = 4
	// Longest is the most bytes that one match spans. A longer line is kept as several pieces.
	Longest = 256
)

// ordinary words are all over the output of any run, so stars in their place would name them.
var ordinary = map[string]bool{
	"true": true, "false": true, "none": true, "null": true, "root": true, "localhost": true,
	"present": true, "absent": true, "latest": true, "enabled": true, "disabled": true, "started": true, "stopped": true,
	"changed": true, "failed": true, "stdout": true, "stderr": true, "item": true,
}

// Set is the secrets of a run. It only grows, and is safe for concurrent use.
// Its zero value is ready, and a nil Set stays empty.
type Set struct {
	used  atomic.Bool
	files sync.Map

	mu     sync.RWMutex
	pieces trie
}

// Empty reports whether nothing is secret yet. It is cheap enough to ask before any other work.
func (s *Set) Empty() bool { return s == nil || !s.used.Load() }

// AddFile says that a file is a vault.
func (s *Set) AddFile(path string) {
	s.files.Store(path, true)
	s.used.Store(true)
}

// HasFile reports whether a file that has been read is a vault.
func (s *Set) HasFile(path string) bool {
	if s.Empty() {
		return false
	}
	_, found := s.files.Load(path)
	return found
}

// Add makes text secret. Output is shown a line at a time, often indented, so each line is a secret of its own.
func (s *Set) Add(text string) {
	if s == nil || len(text) < shortest {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		s.addLine(line)
		for _, spelling := range spellings(line) {
			s.addLine(spelling)
		}
	}
}

func (s *Set) addLine(line string) {
	if len(line) < shortest || len(line) < 10 && ordinary[strings.ToLower(line)] {
		return
	}
	for at := 0; at+Longest < len(line); at += Longest {
		s.pieces.add(line[at : at+Longest])
	}
	s.pieces.add(line[max(0, len(line)-Longest):])
	s.used.Store(true)
}

// spellings lists the ways in which messages, JSON, YAML and shells quote a line.
func spellings(line string) []string {
	if !strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\'' || r == '\\' }) {
		return nil
	}
	inside := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	return []string{
		inside(value.Repr(line)),
		strings.TrimSuffix(inside(value.Repr(line+`"`)), `"`), // Python escapes ' only beside a ".
		inside(strconv.Quote(line)),
		inside(string(pyjson.AppendString(nil, line))),
		inside(string(pyjson.AppendASCII(nil, line))),
		strings.ReplaceAll(line, `'`, `'"'"'`),
		strings.ReplaceAll(line, `'`, `''`),
		unquote.Replace(line),
	}
}

var unquote = strings.NewReplacer(`'`, "", `"`, "", `\`, "")

// AddValue makes all the text and numbers in v secret. It forces nothing that is deferred.
func (s *Set) AddValue(v value.Value) {
	if s == nil {
		return
	}
	leaves(v, 0, func(text string, isKey bool) {
		if !isKey || isOddKey(text) {
			s.Add(text)
		}
	})
}

// isOddKey tells a token that serves as a key from a name such as "password", which other data has too.
func isOddKey(key string) bool {
	const shortestToken = 8
	return len(key) >= shortestToken && strings.ContainsFunc(key, func(r rune) bool {
		return !unicode.IsLetter(r) && r != '_' && r != '-'
	})
}

// passwordVariables are secret by their names, even in a plain file.
var passwordVariables = []string{
	"ansible_password", "ansible_ssh_pass", "ansible_ssh_password",
	"ansible_become_pass", "ansible_become_password", "ansible_sudo_pass", "ansible_su_pass",
}

// AddPasswords makes the connection and become passwords among variables secret.
func (s *Set) AddPasswords(variables *value.Dict) {
	for _, name := range passwordVariables {
		if password := variables.Value(name); !value.IsRaw(password) {
			s.AddValue(password)
		}
	}
}

// leaves visits the text of each key and scalar in v. A list of letters counts as the word that they spell.
func leaves(v value.Value, depth int, visit func(text string, isKey bool)) {
	if depth > pyjson.MaxDepth {
		return
	}
	if word, ok := Spelled(v); ok {
		visit(word, false)
		return
	}
	if items, ok := value.Sequence(v); ok {
		for _, item := range items {
			leaves(item, depth+1, visit)
		}
		return
	}
	if dict, ok := v.(*value.Dict); ok {
		for key, item := range dict.All() {
			visit(value.Str(key), true)
			leaves(item, depth+1, visit)
		}
		return
	}
	if text, ok := textOf(v); ok {
		visit(text, false)
	}
}

// Spelled joins a list of letters, or of other strings that are each too short to be a secret.
func Spelled(v value.Value) (word string, ok bool) {
	items, _ := value.Sequence(v)
	var joined strings.Builder
	for _, item := range items {
		letter, isText := value.Unmarked(item).(string)
		if !isText || len(letter) >= shortest {
			return "", false
		}
		joined.WriteString(letter)
	}
	return joined.String(), joined.Len() >= shortest
}
