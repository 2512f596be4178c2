package source

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

func (l *Loader) decryptValue(ciphertext []byte) ([]byte, error) {
	plain, err := l.Decrypt(ciphertext)
	l.secrets.Add(string(plain))
	return plain, err
}

// shortestValue passes over settings such as port=8080.
const shortestValue = 8

var assigned = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\w=("[^"\n]*"|'[^'\n]*'|[^\s"']+)`) })

// keepAssigned makes the value of each NAME=value in a line secret, as a command or a task's short form has them.
func (l *Loader) keepAssigned(text string) {
	for _, match := range assigned().FindAllStringSubmatch(text, -1) {
		if setting := strings.Trim(match[1], `"'`); len(setting) >= shortestValue {
			l.secrets.Add(setting)
		}
	}
}

// KeepSecret makes a file's lines secret, and the values of those like TOKEN=value, which programs print by themselves.
func (l *Loader) KeepSecret(text string) {
	l.secrets.Add(text)
	l.keepAssigned(text)
	for line := range strings.Lines(text) {
		if at := strings.IndexAny(line, "=:"); at > 0 {
			if setting := strings.Trim(line[at+1:], " \t\r\n\"',;"); len(setting) >= shortestValue {
				l.secrets.Add(setting)
			}
		}
	}
}

// parseVault parses a file that was encrypted as a whole. The names of its variables are not secret.
func (l *Loader) parseVault(data []byte, path string) (value.Value, error) {
	parser := l.parser
	parser.Duplicate = func(e *diag.Error) error {
		return l.duplicate(diag.Errorf(e.Pos, "this key is already set above"))
	}
	v, err := parser.Parse(data, path)
	if variables, ok := v.(*value.Dict); ok {
		for _, item := range variables.All() {
			l.secrets.AddValue(item)
		}
	} else {
		l.secrets.AddValue(v)
		l.keepAssigned(string(data)) // It may be a list of tasks.
	}
	return v, l.Conceal(err)
}

// Conceal leaves only the place of a fault in the text of a vault, since its message may quote that.
func (l *Loader) Conceal(err error) error {
	failure, ok := errors.AsType[*diag.Error](err)
	if !ok || l == nil || failure.Pos.Line == 0 || !l.secrets.HasFile(failure.Pos.File) {
		return err
	}
	return diag.Errorf(failure.Pos, "this line of the vault is not valid; the reason is hidden, since it may quote a secret").
		WithHint("mend it with `drover vault edit`; a value that starts with *, !, & or {, or holds \": \", needs quotes")
}
