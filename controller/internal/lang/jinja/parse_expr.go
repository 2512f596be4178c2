package jinja

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// parser builds a program from tokens. It fails by panicking with a syntaxError.
type parser struct {
	prog       *program
	mode       mode
	extensions []string
	tokens     []token
	nesting    int
	loops      int
	verbatim   bool // Backslashes in strings are just that.
	// names lists each variable read, so that a macro can tell which special ones it uses.
	names []string
	scope *lexicalScope
	// reads has the names that are read within an inner scope.
	reads []scopedName
	// optional is set where an unknown filter or test is an error only once it is reached: in an
	// `if`, but not in the loops, macros and other bodies within it.
	optional bool
	// silenced is set where an `extends` has made all printing void.
	silenced bool
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != tokenEOF {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (t token) is(word string) bool {
	return (t.kind == tokenOperator || t.kind == tokenName) && t.text == word
}

func (t token) String() string {
	switch t.kind {
	case tokenEOF:
		return "the end of the template"
	case tokenClose:
		return "the end of the expression"
	case tokenString:
		return "a string"
	default:
		return "'" + t.text + "'"
	}
}

// take takes the given words, if they all come next.
func (p *parser) take(words ...string) bool {
	for i, word := range words {
		if !p.tokens[i].is(word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *parser) expect(word string) {
	if !p.take(word) {
		p.unexpected("'" + word + "'")
	}
}

func (p *parser) unexpected(want string) {
	failure := syntaxError{at: p.peek().at, message: fmt.Sprintf("expected %s, got %s", want, p.peek())}
	if rest := p.prog.source[failure.at:]; strings.HasPrefix(rest, "}}") || strings.HasPrefix(rest, "{{") {
		failure.hint = "an expression can't hold {{ }}: write the variable's bare name, and join text with ~"
	}
	panic(failure)
}

func (p *parser) name() string {
	if p.peek().kind != tokenName {
		p.unexpected("a name")
	}
	return p.next().text
}

func (p *parser) here() site { return site{p.prog, p.peek().at} }

// deeper counts a level of the tree. Callers restore the count with defer p.restore(p.nesting).
func (p *parser) deeper() {
	if p.nesting++; p.nesting > maxNesting {
		failAt(p.peek().at, "nested deeper than the limit of %d levels", maxNesting)
	}
}

func (p *parser) restore(nesting int) { p.nesting = nesting }

// setOptional returns the value that it replaces.
func (p *parser) setOptional(optional bool) (old bool) {
	old, p.optional = p.optional, optional
	return old
}

// excuse makes the plugins that were named from that index on optional.
func (p *parser) excuse(from int) {
	for i := from; i < len(p.prog.uses); i++ {
		p.prog.uses[i].needed = false
	}
}

// list parses items separated by commas, up to and including closer.
func (p *parser) list(closer string, item func()) {
	for !p.take(closer) {
		if item(); !p.take(",") {
			if !p.take(closer) {
				p.unexpected("',' or '" + closer + "'")
			}
			return
		}
	}
}

// tuple parses one item or, if commas follow, a tuple without brackets.
func (p *parser) tuple(item func() expression) expression {
	at, first := p.here(), item()
	if !p.peek().is(",") {
		return first
	}
	items := []expression{first}
	for p.take(",") && p.peek().kind != tokenClose && !p.peek().is(")") {
		items = append(items, item())
	}
	return &listExpr{at, items, true}
}

func (p *parser) expression() expression {
	defer p.restore(p.nesting)
	p.deeper()
	before := len(p.prog.uses)
	e := p.or()
	for at := p.here(); p.take("if"); at = p.here() {
		p.deeper()
		choice := &choiceExpr{site: at, then: e, test: p.or(), otherwise: &constant{at, blank{}}}
		if p.take("else") {
			choice.otherwise = p.expression()
		}
		p.excuse(before)
		e = choice
	}
	return e
}

func (p *parser) or() expression { return p.logic("or", p.and) }

func (p *parser) and() expression { return p.logic("and", p.not) }

func (p *parser) logic(word string, operand func() expression) expression {
	defer p.restore(p.nesting)
	e := operand()
	for at := p.here(); p.take(word); at = p.here() {
		p.deeper()
		e = &logicExpr{at, e, operand(), word == "or"}
	}
	return e
}

func (p *parser) not() expression {
	if at := p.here(); p.take("not") {
		defer p.restore(p.nesting)
		p.deeper()
		return &notExpr{at, p.not()}
	}
	return p.comparison()
}

func (p *parser) comparison() expression {
	first := p.sum()
	var links []comparison
	var searches bool
	for {
		at, operator := p.here(), p.peek().text
		if p.take("not", "in") {
			operator = "not in"
		} else if comparator(operator) == nil || !p.take(operator) {
			break
		}
		links, searches = append(links, comparison{at, comparator(operator), p.sum()}), operator == "in" || operator == "not in"
	}
	if links == nil {
		return first
	}
	if call, ok := links[len(links)-1].right.(*callExpr); ok && searches {
		call.onlySearched = true
	}
	return &compareExpr{links[0].site, first, links}
}

func (p *parser) sum() expression { return p.arithmetic(p.concatenation, "+", "-") }

func (p *parser) concatenation() expression {
	at, parts := p.here(), []expression{p.product()}
	for p.take("~") {
		parts = append(parts, p.product())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &concatExpr{at, parts}
}

func (p *parser) product() expression { return p.arithmetic(p.power, "*", "/", "//", "%") }

func (p *parser) power() expression {
	return p.arithmetic(func() expression { return p.filters(p.unary()) }, "**")
}

func (p *parser) arithmetic(operand func() expression, operators ...string) expression {
	defer p.restore(p.nesting)
	e := operand()
	for slices.ContainsFunc(operators, p.peek().is) {
		p.deeper()
		at, operator := p.here(), p.next().text
		e = &binaryExpr{at, arithmetic(operator), e, operand()}
	}
	return e
}

func (p *parser) unary() expression {
	defer p.restore(p.nesting)
	at, sign := p.here(), p.peek().text
	if p.take("-") || p.take("+") {
		p.deeper()
		return &signExpr{at, sign, p.unary()}
	}
	return p.postfix(p.primary())
}

func (p *parser) primary() expression {
	at, t := p.here(), p.peek()
	switch {
	case t.kind == tokenName:
		return p.read(p.word(at, p.next().text))
	case t.kind == tokenString:
		return p.stringLiteral()
	case t.kind == tokenNumber:
		n, err := parseNumber(p.next().text)
		if err != nil {
			failAt(t.at, "%v", err)
		}
		return &constant{at, n}
	case p.take("(", ")"):
		return &constant{at, value.Tuple{}}
	case p.take("("):
		e := p.tuple(p.expression)
		p.expect(")")
		return e
	case p.take("["):
		list := &listExpr{site: at}
		p.list("]", func() { list.items = append(list.items, p.expression()) })
		return list
	case p.take("{"):
		dict := &dictExpr{site: at}
		p.list("}", func() {
			key := p.expression()
			p.expect(":")
			dict.pairs = append(dict.pairs, [2]expression{key, p.expression()})
		})
		return dict
	}
	p.unexpected("an expression")
	return nil
}

func (p *parser) word(at site, name string) expression {
	switch name {
	case "true", "True":
		return &constant{at, true}
	case "false", "False":
		return &constant{at, false}
	case "none", "None":
		return &constant{at, nil}
	}
	p.names = append(p.names, name)
	return &nameExpr{site: at, name: name}
}

func (p *parser) stringLiteral() expression {
	at := p.here()
	var joined strings.Builder
	for p.peek().kind == tokenString {
		text := strings.ReplaceAll(p.next().text, "\n", p.prog.syntax.Newline)
		if !p.verbatim {
			var err error
			if text, err = unescape(text); err != nil {
				failAt(at.at, "%v", err)
			}
		}
		joined.WriteString(text)
	}
	text := &constant{at, joined.String()}
	switch {
	case !value.HasJinja(joined.String()):
		return text
	case p.mode == conditionExpression:
		return embed(quotedTemplate{text})
	}
	return quotedTemplate{text}
}

func (p *parser) postfix(e expression) expression {
	defer p.restore(p.nesting)
	for ; ; p.deeper() {
		switch at := p.here(); {
		case p.take("."):
			if p.peek().kind == tokenNumber {
				e = &itemExpr{at, e, p.primary()}
				continue
			}
			attr := &attrExpr{p.here(), e, p.name()}
			p.prog.mutates = p.prog.mutates || isMutator(attr.name)
			e = attr
		case p.take("["):
			e = p.subscript(at, e)
			p.expect("]")
		case p.peek().is("("):
			e = p.call(e)
		default:
			return e
		}
	}
}

func (p *parser) subscript(at site, owner expression) expression {
	var bounds [3]expression
	if !p.peek().is(":") {
		if bounds[0] = p.tuple(p.expression); !p.peek().is(":") {
			if key, ok := bounds[0].(*constant); ok && isMutator(value.Str(key.value)) {
				p.prog.mutates = true
			}
			return &itemExpr{at, owner, bounds[0]}
		}
	}
	for i := 1; i < len(bounds) && p.take(":"); i++ {
		if !p.peek().is(":") && !p.peek().is("]") {
			bounds[i] = p.expression()
		}
	}
	return &sliceExpr{at, owner, bounds}
}

func (p *parser) call(callee expression) *callExpr {
	call := &callExpr{site: callee.where(), callee: callee, arguments: p.arguments()}
	name, _ := callee.(*nameExpr)
	if name != nil && (name.name == "lookup" || name.name == "query" || name.name == "q") && len(call.positional) > 0 {
		if plugin, ok := call.positional[0].(*constant); ok {
			p.prog.uses = append(p.prog.uses, Use{LookupKind, value.Str(plugin.value), plugin.site, false})
		}
		for i, term := range call.positional[1:] { // The lookup's own name is never a template.
			call.positional[i+1] = embed(term)
		}
	}
	return call
}

// embed makes templates of the strings that hold Jinja and reach e's result unchanged.
func embed(e expression) expression {
	switch e := e.(type) {
	case quotedTemplate:
		return &embeddedExpr{e.site, &value.Template{Source: value.Str(e.value), Pos: site{e.prog, e.at + 1}.pos()}}
	case *listExpr:
		for i := range e.items {
			e.items[i] = embed(e.items[i])
		}
	case *dictExpr:
		for i := range e.pairs {
			e.pairs[i][1] = embed(e.pairs[i][1])
		}
	case *choiceExpr:
		e.then, e.otherwise = embed(e.then), embed(e.otherwise)
	}
	return e
}

func (p *parser) arguments() (args arguments) {
	if !p.take("(") {
		return args
	}
	p.list(")", func() {
		switch t := p.peek(); {
		case args.spreadKeywords != nil:
			failAt(t.at, "no argument may follow **")
		case args.spread == nil && p.take("*"):
			args.spread = p.expression()
		case p.take("**"):
			args.spreadKeywords = p.expression()
		case t.kind == tokenName && p.take(t.text, "="):
			if slices.ContainsFunc(args.keywords, func(k keyword) bool { return k.name == t.text }) {
				failAt(t.at, "the keyword argument '%s' is given twice", t.text)
			}
			args.keywords = append(args.keywords, keyword{t.text, p.expression()})
		case args.keywords != nil || args.spread != nil:
			failAt(t.at, "a positional argument can't follow a keyword argument or *")
		default:
			args.positional = append(args.positional, p.expression())
		}
	})
	return args
}

func (p *parser) filters(e expression) expression {
	defer p.restore(p.nesting)
	for ; ; p.deeper() {
		switch {
		case p.take("|"):
			e = p.filter(e)
		case p.take("is"):
			e = p.test(e)
		case p.peek().is("("):
			e = p.call(e)
		default:
			return e
		}
	}
}

func (p *parser) plugin(kind Kind) (site, string) {
	at, parts := p.here(), []string{p.name()}
	for p.take(".") {
		parts = append(parts, p.name())
	}
	name := strings.Join(parts, ".")
	p.prog.uses = append(p.prog.uses, Use{kind, name, at, !p.optional})
	return at, name
}

func (p *parser) filter(in expression) expression {
	at, name := p.plugin(FilterKind)
	return &filterExpr{application[Filter]{site: at, name: name, in: in, arguments: p.arguments()}}
}

func (p *parser) test(in expression) expression {
	negated := p.take("not")
	at, name := p.plugin(TestKind)
	test := &testExpr{application[Test]{site: at, name: name, in: in}}
	switch t := p.peek(); {
	case t.is("("):
		test.arguments = p.arguments()
	case t.is("is"):
		failAt(t.at, "tests can't be chained with 'is'")
	case t.is("and") || t.is("or") || t.is("else") || t.is("if"):
	case t.kind == tokenName || t.kind == tokenString || t.kind == tokenNumber || t.is("[") || t.is("{"):
		test.positional = []expression{p.postfix(p.primary())}
	}
	if negated {
		return &notExpr{at, test}
	}
	return test
}
