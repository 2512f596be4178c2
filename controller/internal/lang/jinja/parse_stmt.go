package jinja

import (
	"fmt"
	"slices"
	"strings"
)

const (
	extensionDo           = "jinja2.ext.do"
	extensionLoopControls = "jinja2.ext.loopcontrols"
)

// body parses statements up to a tag named in ends, whose name it takes and
// returns. With no ends it parses to the end of the template.
func (p *parser) body(opener token, ends ...string) (body []statement, end string) {
	defer p.restore(p.nesting)
	p.deeper()
	for {
		switch t := p.next(); t.kind {
		case tokenText:
			body = append(body, &textStmt{site{p.prog, t.at}, strings.ReplaceAll(t.text, "\n", p.prog.syntax.Newline)})
		case tokenPrint:
			p.verbatim = p.mode == inlineTemplate
			before := len(p.prog.uses)
			body = append(body, &printStmt{p.tuple(p.expression)})
			if p.verbatim = false; p.silenced {
				p.excuse(before)
			}
			p.closeTag()
		case tokenBlock:
			if slices.ContainsFunc(ends, p.peek().is) {
				return body, p.next().text
			}
			p.silenced = p.silenced || len(ends) == 0 && p.peek().is("extends")
			body = append(body, p.statement(opener, ends))
			p.closeTag()
		default:
			if len(ends) > 0 {
				failAt(opener.at, "this '%s' has no '%s'", opener.text, ends[len(ends)-1])
			}
			return body, ""
		}
	}
}

func (p *parser) closeTag() {
	if p.peek().kind != tokenClose {
		p.unexpected("the end of the expression")
	}
	p.next()
}

// inner closes the tag that opens a body, and parses that body.
func (p *parser) inner(opener token, ends ...string) ([]statement, string) {
	p.take(":")
	p.closeTag()
	return p.body(opener, ends...)
}

// until is inner for a statement with one body, which `break` can't leave.
func (p *parser) until(opener token) []statement {
	defer p.setOptional(p.setOptional(false))
	defer p.leaveScope(p.enterScope())
	loops, silenced := p.loops, p.silenced
	p.loops, p.silenced = 0, silenced && !slices.Contains([]string{"block", "macro", "call", "set"}, opener.text)
	body, _ := p.inner(opener, "end"+opener.text)
	p.loops, p.silenced = loops, silenced
	return body
}

func (p *parser) statement(opener token, ends []string) statement {
	at, tag := p.here(), p.peek()
	switch p.name() {
	case "if":
		return p.ifStatement(tag)
	case "for":
		return p.forStatement(at, tag)
	case "set":
		return p.setStatement(at, tag)
	case "with":
		return p.withStatement(tag)
	case "filter":
		return &printStmt{p.filtered(at, tag, true)}
	case "macro":
		name := p.name()
		p.scope.mention(name, true)
		defer p.leaveScope(p.enterScope())
		return &setStmt{&target{site: at, name: name}, p.macro(at, tag, name, p.parameters())}
	case "call":
		return p.callStatement(at, tag)
	case "block":
		return p.blockStatement(at, tag)
	case "extends", "include", "import", "from":
		p.prog.mutates = true // The other file may.
		return p.fileStatement(at, tag.text)
	case "print":
		var body []statement
		for more := true; more; more = p.take(",") {
			body = append(body, &printStmt{p.expression()})
		}
		return &withStmt{body: body}
	case "autoescape":
		defer p.setOptional(p.setOptional(false))
		return &autoescapeStmt{on: p.expression(), body: p.until(tag)}
	case "do":
		p.needs(tag, extensionDo)
		return &doStmt{p.tuple(p.expression)}
	case "break", "continue":
		if p.needs(tag, extensionLoopControls); p.loops == 0 {
			failAt(tag.at, "'%s' is outside a loop", tag.text)
		}
		return jumpStmt(tag.text)
	}
	failure := syntaxError{at: tag.at, message: fmt.Sprintf("unknown tag '%s'", tag.text)}
	if len(ends) > 0 {
		failure.message += fmt.Sprintf(" (the '%s' at line %d is still open)", opener.text, site{p.prog, opener.at}.pos().Line)
	}
	failure.hint = didYouMean(tag.text, append(strings.Fields("if for set with filter macro call block extends include import from"), ends...))
	panic(failure)
}

func (p *parser) needs(tag token, extension string) {
	if !slices.Contains(p.extensions, extension) {
		panic(syntaxError{tag.at, fmt.Sprintf("unknown tag '%s'", tag.text),
			fmt.Sprintf("it needs jinja2_extensions = %s in ansible.cfg", extension)})
	}
}

func (p *parser) ifStatement(tag token) statement {
	defer p.setOptional(p.setOptional(true))
	p.scope.branches++
	defer func() { p.scope.branches-- }()
	s := &ifStmt{}
	for end := "elif"; end != "endif"; {
		var b branch
		if end == "else" {
			b.body, end = p.inner(tag, "endif")
		} else {
			b.test = p.tuple(p.expression)
			b.body, end = p.inner(tag, "elif", "else", "endif")
		}
		s.branches = append(s.branches, b)
	}
	return s
}

func (p *parser) forStatement(at site, tag token) statement {
	s := &forStmt{site: at, target: p.targets()}
	if s.target.name == "loop" {
		failAt(s.target.at, "a loop's variable can't be named 'loop'")
	}
	p.expect("in")
	s.items = p.tuple(p.or)
	defer p.setOptional(p.setOptional(false))
	outer := p.enterScope()
	defer p.leaveScope(outer)
	if p.take("if") {
		s.test = p.expression()
	}
	s.recursive = p.take("recursive")
	var end string
	before := len(p.names)
	p.loops++
	s.body, end = p.inner(tag, "else", "endfor")
	s.named = s.recursive || slices.Contains(p.names[before:], "loop")
	p.loops--
	if end == "else" {
		p.scope = &lexicalScope{outer: outer}
		s.otherwise, _ = p.inner(tag, "endfor")
	}
	return s
}

// targets parses what stands left of `=` or `in`.
func (p *parser) targets() *target {
	defer p.restore(p.nesting)
	p.deeper()
	group := &target{site: p.here()}
	for {
		item := &target{site: p.here()}
		if p.take("(") {
			item = p.targets()
			p.expect(")")
		} else if item.name = p.name(); p.take(".") {
			item.attribute = p.name()
		} else if _, ok := p.word(item.site, item.name).(*constant); ok {
			failAt(item.at, "can't assign to '%s'", item.name)
		}
		if group.parts == nil && !p.peek().is(",") {
			return item
		}
		group.parts = append(group.parts, item)
		if !p.take(",") || p.peek().is(")") || p.peek().is("in") {
			return group
		}
	}
}

func (p *parser) setStatement(at site, tag token) statement {
	s := &setStmt{target: p.targets()}
	if p.take("=") {
		s.value = p.tuple(p.expression)
	} else {
		s.value = blockValue{p.filtered(at, tag, false)}
	}
	p.scope.assign(s.target)
	return s
}

// filtered parses the filters in an opening tag, and the body that they apply to.
func (p *parser) filtered(at site, tag token, bare bool) expression {
	defer p.restore(p.nesting)
	defer p.setOptional(p.setOptional(false))
	captured := &captureExpr{site: at}
	var e expression = captured
	for ; bare || p.take("|"); bare = false {
		p.deeper()
		e = p.filter(e)
	}
	captured.body = p.until(tag)
	return e
}

func (p *parser) withStatement(tag token) statement {
	s := &withStmt{}
	for p.peek().kind != tokenClose {
		if s.settings != nil {
			p.expect(",")
		}
		target := p.targets()
		p.expect("=")
		s.settings = append(s.settings, setStmt{target, p.expression()})
	}
	defer p.setOptional(p.setOptional(false))
	defer p.leaveScope(p.enterScope())
	s.body, _ = p.inner(tag, "endwith")
	return s
}

func (p *parser) parameters() (parameters []parameter) {
	defer p.setOptional(p.setOptional(false))
	p.expect("(")
	p.list(")", func() {
		at, next := p.peek().at, parameter{name: p.name()}
		if p.take("=") {
			next.fallback = p.expression()
		} else if len(parameters) > 0 && parameters[len(parameters)-1].fallback != nil {
			failAt(at, "a parameter with no default can't follow one with a default")
		}
		parameters = append(parameters, next)
	})
	return parameters
}

func (p *parser) macro(at site, tag token, name string, parameters []parameter) *macroExpr {
	before := len(p.names)
	m := &macroExpr{site: at, name: name, parameters: parameters, body: p.until(tag)}
	uses := func(special string) bool { return slices.Contains(p.names[before:], special) && !m.declares(special) }
	m.varargs, m.kwargs, m.caller = uses("varargs"), uses("kwargs"), uses("caller")
	return m
}

func (p *parser) callStatement(at site, tag token) statement {
	var parameters []parameter
	if p.peek().is("(") {
		parameters = p.parameters()
	}
	call, ok := p.expression().(*callExpr)
	if !ok {
		failAt(tag.at, "'call' must be followed by a call of a macro")
	}
	call.keywords = append(call.keywords, keyword{"caller", p.macro(at, tag, "caller", parameters)})
	return &printStmt{call}
}

func (p *parser) blockStatement(at site, tag token) statement {
	s := &blockStmt{site: at, name: p.name()}
	if s.scoped = p.take("scoped"); s.scoped {
		p.names = append(p.names, "loop") // Another template's version of it may read that.
	}
	s.required = p.take("required")
	if p.prog.blocks[s.name] != nil {
		failAt(tag.at, "the block '%s' is defined twice", s.name)
	}
	if p.prog.blocks == nil {
		p.prog.blocks = map[string]*blockStmt{}
	}
	p.prog.blocks[s.name] = s
	defer p.leaveScope(p.scope)
	p.scope = &lexicalScope{} // A block reads variables whatever its surroundings set.
	s.body = p.until(tag)
	p.take(s.name)
	return s
}

func (p *parser) fileStatement(at site, tag string) statement {
	file := fileRef{at, p.expression()}
	switch tag {
	case "extends":
		return &extendsStmt{file}
	case "include":
		optional := p.take("ignore", "missing")
		return &includeStmt{file, optional, p.withContext(true)}
	case "import":
		p.expect("as")
		return &importStmt{fileRef: file, alias: p.name(), withContext: p.withContext(false)}
	}
	p.expect("import")
	s := &importStmt{fileRef: file}
	for more := true; more && (s.names == nil || !p.atContext()); more = p.take(",") {
		name := p.name()
		if strings.HasPrefix(name, "_") {
			failAt(at.at, "'%s' starts with an underscore, so it can't be imported", name)
		}
		alias := name
		if p.take("as") {
			alias = p.name()
		}
		s.names = append(s.names, [2]string{name, alias})
	}
	s.withContext = p.withContext(false)
	return s
}

func (p *parser) atContext() bool {
	return (p.peek().is("with") || p.peek().is("without")) && p.tokens[1].is("context")
}

func (p *parser) withContext(otherwise bool) bool {
	return p.take("with", "context") || !p.take("without", "context") && otherwise
}
