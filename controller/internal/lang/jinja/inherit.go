package jinja

// layout is the blocks of a template and of those that it extends. It is `self`.
type layout struct {
	top *frame
	// blocks lists the definitions of each block, the most derived first.
	blocks map[string][]*blockStmt
	parent *program
}

// template runs a whole program with f as its top frame, then any that it extends.
func (f *frame) template(prog *program, out *output) error {
	if prog.blocks == nil && !prog.mutates {
		return f.execute(prog.body, out)
	}
	if f.layout == nil || f.layout.top == nil {
		f.layout = &layout{top: f, blocks: map[string][]*blockStmt{}}
	}
	if prog.blocks != nil {
		f.set("self", f.layout)
	}
	for name, block := range prog.blocks {
		f.layout.blocks[name] = append(f.layout.blocks[name], block)
	}
	muted := out.muted
	err := f.execute(prog.body, out)
	parent := f.layout.parent
	if out.muted, f.layout.parent = muted, nil; err != nil || parent == nil {
		return err
	}
	return f.nested(site{prog: prog}, parent, out)
}

type extendsStmt struct{ fileRef }

func (s *extendsStmt) exec(f *frame, out *output) (err error) {
	if f.layout == nil || f.layout.parent != nil {
		return s.failf("a template can extend only one other, and only from its top level")
	}
	f.layout.parent, err = s.load(f, false)
	out.muted = true
	return err
}

type blockStmt struct {
	site
	name             string
	scoped, required bool
	body             []statement
}

func (s *blockStmt) exec(f *frame, out *output) error {
	if out.muted {
		return nil
	}
	top := f
	for top.layout == nil {
		top = top.parent
	}
	if !s.scoped {
		f = top
	}
	return render(f, top.layout.blocks[s.name], out)
}

// render runs the first of a block's definitions; the others are its `super`.
func render(f *frame, definitions []*blockStmt, out *output) error {
	block := definitions[0]
	if block.required {
		return block.failf("the required block '%s' is not defined", block.name)
	}
	defer f.renderer.budget.leave()
	if err := f.renderer.budget.enter(); err != nil {
		return block.fail(err)
	}
	inner := f.child()
	inner.set("super", blockRef{f, definitions}.super())
	return inner.execute(block.body, out)
}

func (l *layout) TypeName() string { return "TemplateReference" }
func (l *layout) String() string   { return "<TemplateReference>" }

func (l *layout) Attr(name string) (Value, bool) {
	return &blockRef{l.top, l.blocks[name]}, l.blocks[name] != nil
}

// blockRef is a block that can be called: self.name or super.
type blockRef struct {
	frame       *frame
	definitions []*blockStmt
}

func (b blockRef) super() Value {
	if len(b.definitions) == 1 {
		return (&missing{site: b.definitions[0].site, message: "there is no parent block called '" + b.definitions[0].name + "'"}).undefined()
	}
	return &blockRef{b.frame, b.definitions[1:]}
}

func (b *blockRef) TypeName() string               { return "BlockReference" }
func (b *blockRef) String() string                 { return "<BlockReference>" }
func (b *blockRef) Attr(name string) (Value, bool) { return b.super(), name == "super" }

func (b *blockRef) Call(c *Call) (Value, error) {
	if err := c.Unpack(); err != nil {
		return nil, err
	}
	var out output
	err := render(b.frame, b.definitions, &out)
	return out.result(c.Renderer, err)
}
