package jinja

// In Jinja, a name that a body sets before it reads it belongs to that body from its first line.
// So a loop or macro that comes before the `set` finds it undefined, even if a variable has that name.

// lexicalScope is what the parser knows of one body: a template, or that of a loop, macro or the like.
type lexicalScope struct {
	outer *lexicalScope
	// startsUnset has each name that the body itself mentions, and says whether it first sets it, outside any `if`.
	startsUnset map[string]bool
	branches    int // How many `if` statements are open.
}

type scopedName struct {
	*nameExpr
	scope *lexicalScope
}

// enterScope starts a body within the present one. Give its result to leaveScope.
func (p *parser) enterScope() (outer *lexicalScope) {
	outer = p.scope
	p.scope = &lexicalScope{outer: outer}
	return outer
}

func (p *parser) leaveScope(outer *lexicalScope) { p.scope = outer }

func (s *lexicalScope) mention(name string, sets bool) {
	if s.startsUnset == nil {
		s.startsUnset = map[string]bool{}
	}
	if _, known := s.startsUnset[name]; !known {
		s.startsUnset[name] = sets && s.branches == 0
	}
}

// read notes e if it is a name, and returns it.
func (p *parser) read(e expression) expression {
	if name, ok := e.(*nameExpr); ok {
		p.scope.mention(name.name, false)
		if p.scope.outer != nil {
			p.reads = append(p.reads, scopedName{name, p.scope})
		}
	}
	return e
}

func (s *lexicalScope) assign(t *target) {
	for _, part := range t.parts {
		s.assign(part)
	}
	if t.parts == nil {
		s.mention(t.name, t.attribute == "")
	}
}

// hideVariables marks the names that only a `set` can give a value. The outermost body that mentions one decides.
func (p *parser) hideVariables() {
	for _, read := range p.reads {
		for s := read.scope; s != nil; s = s.outer {
			if unset, mentioned := s.startsUnset[read.name]; mentioned {
				read.localOnly = unset
			}
		}
	}
}

// withinFile looks for the name no further than the top of the file that it is written in.
func (e *nameExpr) withinFile(f *frame) Value {
	for ; f != nil; f = f.parent {
		if v, ok := f.locals.get(e.name); ok {
			return v
		}
		if f.layout != nil {
			break
		}
	}
	message := "'" + e.name + "' is undefined here, since the template sets it further down"
	return (&missing{site: e.site, message: message}).undefined()
}
