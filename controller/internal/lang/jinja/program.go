package jinja

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/diag"
)

// program is a parsed template or expression. It is immutable, and hosts share it.
type program struct {
	source string
	pos    diag.Pos
	syntax Syntax
	tags   []span
	err    error

	body   []statement
	blocks map[string]*blockStmt
	uses   []Use
	// usableIn is an Env that is known to have each plugin that is needed.
	usableIn atomic.Pointer[Env]
	// only is the expression, if the program is nothing else.
	only expression
	// mutates is set if it may change a list or dict in place.
	mutates bool
	// newlines is how many end the source; Ansible ends text results with as many.
	newlines int
	newline  string // What it adds to do so, which a header does not change.
}

// mode says what a source is.
type mode uint8

const (
	inlineTemplate mode = iota // From YAML: within {{ }}, a backslash is just that.
	fileTemplate
	includedTemplate // Has no header of its own.
	plainExpression
	conditionExpression // Its string constants may hold templates.
)

type syntaxError struct {
	at            int
	message, hint string
}

func failAt(at int, format string, args ...any) {
	panic(syntaxError{at: at, message: fmt.Sprintf(format, args...)})
}

// compile parses source. A failure is kept in the program, so that it is cached too.
func compile(source string, pos diag.Pos, mode mode, syntax Syntax, extensions []string) (prog *program) {
	syntax = syntax.filled()
	saved := source
	if mode == fileTemplate || mode == includedTemplate {
		source = string(charset.UTF8([]byte(source)))
	}
	prog = &program{source: source, pos: pos, newlines: trailingNewlines(source)}
	if prog.newline = syntax.Newline; mode == fileTemplate && !syntax.appliesTo(source) {
		prog.only, prog.newlines = &constant{site{prog: prog}, saved}, trailingNewlines(saved)
		return prog
	}
	if strings.Contains(source, "\r") {
		prog.source = strings.ReplaceAll(strings.ReplaceAll(source, "\r\n", "\n"), "\r", "\n")
	}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case syntaxError:
			where := site{prog, failure.at}
			prog.err = &diag.Error{Pos: where.pos(), Hint: failure.hint,
				Err: placed{fmt.Errorf("template syntax error: %s%s", failure.message, where.quote())}}
		default:
			panic(failure)
		}
	}()
	l := lexer{Syntax: syntax, source: prog.source, tokens: make([]token, 0, 8+len(source)/8)}
	p := parser{prog: prog, mode: mode, extensions: extensions, scope: &lexicalScope{}}
	if mode >= plainExpression {
		l.tag(tokenPrint, 0, "")
		l.emit(tokenEOF, len(l.source), "")
	} else {
		l.prepare(mode)
		l.template()
	}
	prog.syntax, prog.tags, p.tokens = l.Syntax, l.tags, l.tokens
	prog.body, _ = p.body(token{})
	p.hideVariables()
	if len(prog.body) == 1 {
		if only, ok := prog.body[0].(*printStmt); ok {
			prog.only = only.value
		}
	}
	return prog
}

// usable returns the error that keeps the program from starting in env, if there is one.
func (prog *program) usable(env *Env) error {
	if prog.err != nil || prog.usableIn.Load() == env {
		return prog.err
	}
	for _, use := range prog.uses {
		if use.needed && !env.Has(use.Kind, use.Name) {
			return use.site.fail(env.unknown(use.Kind, use.Name))
		}
	}
	prog.usableIn.Store(env)
	return nil
}

func (l *lexer) prepare(mode mode) {
	var err error
	if mode != includedTemplate {
		l.at, err = l.readHeader(l.source)
	}
	if err = cmp.Or(err, l.validate()); err != nil {
		failAt(0, "%v", err)
	}
	if !l.KeepTrailingNewline {
		l.source = strings.TrimSuffix(l.source, "\n")
	}
}

func trailingNewlines(text string) int { return len(text) - len(strings.TrimRight(text, "\n")) }

// site is a place in a program.
type site struct {
	prog *program
	at   int
}

func (s site) where() site { return s }

func (s site) pos() diag.Pos {
	if s.prog == nil {
		return diag.Pos{}
	}
	pos, before := s.prog.pos, s.prog.source[:s.at]
	if pos.Line > 0 {
		pos.Line += strings.Count(before, "\n")
	}
	if pos.Col > 0 {
		pos.Col += utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	}
	return pos
}

// quote gives the tag, or else the line, around the site, to end a message with.
func (s site) quote() string {
	if s.prog == nil || s.prog.source == "" {
		return ""
	}
	source := s.prog.source
	text, _, _ := strings.Cut(source[strings.LastIndexByte(source[:s.at], '\n')+1:], "\n")
	if i := slices.IndexFunc(s.prog.tags, func(tag span) bool { return tag.from <= s.at && s.at < tag.to }); i >= 0 {
		text = source[s.prog.tags[i].from:s.prog.tags[i].to]
	}
	const longest = 160
	if text = strings.Join(strings.Fields(text), " "); len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return ", in `" + text + "`"
}

// Use is one mention of a plugin.
type Use struct {
	Kind Kind
	Name string

	site site
	// needed is set if the template fails without the plugin, even where it is never reached.
	needed bool
}

// Pos is where the plugin is mentioned.
func (u Use) Pos() diag.Pos { return u.site.pos() }

// anyExtension lets checks pass what a configuration may allow.
var anyExtension = []string{extensionDo, extensionLoopControls}

// Check parses a template that was written in YAML, and lists the plugins that it names.
func Check(source string, pos diag.Pos) ([]Use, error) {
	prog := compile(source, pos, inlineTemplate, DefaultSyntax(), anyExtension)
	return prog.uses, prog.err
}

// CheckFile is Check for the text of a template file.
func CheckFile(source, path string, syntax Syntax) ([]Use, error) {
	prog := compile(source, startOf(path), fileTemplate, syntax, anyExtension)
	return prog.uses, prog.err
}

// CheckCondition is Check for a conditional or other bare expression.
func CheckCondition(source string, pos diag.Pos) ([]Use, error) {
	switch {
	case strings.TrimSpace(source) == "":
		return nil, nil
	case isAllTemplate(source):
		return Check(source, pos)
	}
	prog := compile(source, pos, conditionExpression, DefaultSyntax(), nil)
	return prog.uses, prog.err
}

// Verify returns an error, with a did-you-mean, if the plugin does not exist.
func (e *Env) Verify(use Use) error {
	if e.Has(use.Kind, use.Name) {
		return nil
	}
	return diag.At(use.Pos(), e.unknown(use.Kind, use.Name))
}

func startOf(path string) diag.Pos { return diag.Pos{File: path, Line: 1, Col: 1} }

func (e *Env) compiled(t *value.Template) *program {
	prog, ok := t.Compiled.Load().(*program)
	if !ok {
		prog = compile(t.Source, t.Pos, inlineTemplate, DefaultSyntax(), e.Extensions)
		t.Compiled.Store(prog)
	}
	return prog
}

type expressionKey struct {
	source string
	pos    diag.Pos
	mode   mode
}

func (e *Env) expression(source string, pos diag.Pos, mode mode) *program {
	key := expressionKey{source, pos, mode}
	cached, ok := e.expressions.Load(key)
	if !ok {
		cached, _ = e.expressions.LoadOrStore(key, compile(source, pos, mode, DefaultSyntax(), e.Extensions))
	}
	prog, _ := cached.(*program)
	return prog
}
