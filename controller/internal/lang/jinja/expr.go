package jinja

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// expression gives a value, which may be undefined or hold lazy containers, but is never raw.
type expression interface {
	eval(f *frame) (Value, error)
	where() site
}

// defined evaluates an expression whose value is about to be used.
func (f *frame) defined(e expression) (Value, error) {
	v, err := e.eval(f)
	if err != nil {
		return nil, err
	}
	return v, e.where().fail(Defined(v))
}

func (f *frame) truth(e expression) (bool, error) {
	v, err := f.defined(e)
	return value.Truth(v), err
}

type constant struct {
	site
	value Value
}

func (e *constant) eval(*frame) (Value, error) { return e.value, nil }

// embeddedExpr is a string constant that holds a template, which Ansible still
// renders in the arguments of a lookup and in conditionals.
type embeddedExpr struct {
	site
	template *value.Template
}

func (e *embeddedExpr) eval(f *frame) (Value, error) { return f.renderer.lazily(e.template), nil }

type nameExpr struct {
	site
	name string
	// localOnly is set if a `set` that comes later hides the variable of this name.
	localOnly bool
}

func (e *nameExpr) eval(f *frame) (Value, error) {
	if e.localOnly {
		return e.withinFile(f), nil
	}
	if v, ok := f.local(e.name); ok {
		return v, nil
	}
	if f.isolated {
		return e.isolated(f.renderer), nil
	}
	if v, ok := f.seen.get(e.name); ok {
		return v, nil
	}
	v, wasRaw := e.resolve(f.renderer)
	if f.mutates {
		v = value.Thaw(v)
	}
	if wasRaw || f.mutates && Defined(v) == nil {
		f.seen = append(f.seen, binding{e.name, v})
	}
	return v, nil
}

func (e *nameExpr) isolated(r *Renderer) Value {
	if v, ok := r.global(e.name); ok {
		return v
	}
	message := "'" + e.name + "' is undefined"
	if _, hidden := r.scope.Var(e.name); hidden {
		message += " here, since this file was not imported `with context`"
	}
	return (&missing{site: e.site, message: message}).undefined()
}

func (e *nameExpr) resolve(r *Renderer) (v Value, wasRaw bool) {
	v, wasRaw, ok := r.variable(e.name)
	if !ok {
		v, ok = r.global(e.name)
	}
	if !ok {
		v = (&missing{site: e.site, name: e.name, scope: r.scope}).undefined()
	}
	return v, wasRaw
}

type attrExpr struct {
	site
	owner expression
	name  string
}

func (e *attrExpr) eval(f *frame) (Value, error) {
	owner, err := e.owner.eval(f)
	if err != nil {
		return nil, err
	}
	if dict, ok := owner.(*value.Dict); ok && dict.HasDeprecated() {
		f.noteDeprecated(e.site, dict, e.name)
	}
	return f.part(e.site, owner, GetAttr(owner, e.name)), nil
}

// part makes what was read from owner fit for this run.
func (f *frame) part(at site, owner, v Value) Value {
	if f.mutates && isView(owner) {
		return value.Thaw(at.claim(v))
	}
	return f.own(at.claim(v))
}

// isView reports whether v is a mapping, such as hostvars, whose values belong to others.
func isView(v Value) bool {
	_, isMapping := v.(value.Mapping)
	_, isDict := v.(*value.Dict)
	return isMapping && !isDict
}

type itemExpr struct {
	site
	owner, key expression
}

func (e *itemExpr) eval(f *frame) (Value, error) {
	owner, err := e.owner.eval(f)
	if err != nil {
		return nil, err
	}
	key, err := e.key.eval(f)
	if err != nil || Defined(owner) != nil {
		return owner, err
	}
	text, isText := value.Unmarked(owner).(string)
	if i, isIndex := key.(int); isText && isIndex {
		if character, ok := f.renderer.budget.indexOf(text).at(i); ok {
			return markLike(owner, character), nil
		}
	}
	if dict, ok := owner.(*value.Dict); ok && dict.HasDeprecated() {
		f.noteDeprecated(e.site, dict, key)
	}
	found := f.renderer.HideName(GetItem(owner, key), key)
	return f.part(e.site, owner, found), Defined(key)
}

type sliceExpr struct {
	site
	owner  expression
	bounds [3]expression
}

func (e *sliceExpr) eval(f *frame) (Value, error) {
	owner, err := e.owner.eval(f)
	if err != nil || Defined(owner) != nil {
		return owner, err
	}
	var bounds [3]Value
	for i, bound := range e.bounds {
		if bound != nil {
			if bounds[i], err = f.defined(bound); err != nil {
				return nil, err
			}
		}
	}
	v, err := f.renderer.budget.slice(owner, bounds)
	err = f.followOperator(v, err, owner, nil)
	if err == nil {
		err = f.renderer.budget.spendOn(v)
	}
	return v, f.blame(e.site, err, operand{e.owner, owner}, operand{e.bounds[0], bounds[0]}, operand{e.bounds[1], bounds[1]})
}

type listExpr struct {
	site
	items []expression
	tuple bool
}

func (e *listExpr) eval(f *frame) (_ Value, err error) {
	items := make([]Value, len(e.items))
	for i, item := range e.items {
		if items[i], err = item.eval(f); err != nil {
			return nil, err
		}
	}
	if e.tuple {
		return value.Tuple(items), f.renderer.budget.spend(1 + len(items))
	}
	return value.NewList(items...), f.renderer.budget.spend(4 + len(items))
}

type dictExpr struct {
	site
	pairs [][2]expression
}

func (e *dictExpr) eval(f *frame) (Value, error) {
	dict := value.NewDict(len(e.pairs))
	for _, pair := range e.pairs {
		key, err := f.defined(pair[0])
		if err != nil {
			return nil, err
		}
		if err := hashable(key); err != nil {
			return nil, f.blame(pair[0].where(), err, operand{pair[0], key})
		}
		v, err := pair[1].eval(f)
		if err != nil {
			return nil, err
		}
		dict.Set(key, v)
	}
	return dict, f.renderer.budget.spend(6 + 2*dict.Len())
}

type choiceExpr struct {
	site
	test, then, otherwise expression
}

func (e *choiceExpr) eval(f *frame) (Value, error) {
	yes, err := f.truth(e.test)
	switch {
	case err != nil:
		return nil, err
	case yes:
		return e.then.eval(f)
	}
	return e.otherwise.eval(f)
}

type logicExpr struct {
	site
	left, right expression
	or          bool
}

func (e *logicExpr) eval(f *frame) (Value, error) {
	left, err := f.defined(e.left)
	if err != nil || value.Truth(left) == e.or {
		return left, err
	}
	return e.right.eval(f)
}

type notExpr struct {
	site
	operand expression
}

func (e *notExpr) eval(f *frame) (Value, error) {
	yes, err := f.truth(e.operand)
	return !yes, err
}

type signExpr struct {
	site
	sign    string
	operand expression
}

func (e *signExpr) eval(f *frame) (Value, error) {
	v, err := f.defined(e.operand)
	if err != nil {
		return nil, err
	}
	result, err := signed(e.sign, v)
	return result, f.blame(e.site, err, operand{e.operand, v})
}

type binaryExpr struct {
	site
	apply       operation
	left, right expression
}

func (e *binaryExpr) eval(f *frame) (Value, error) {
	stored := f.renderer.stored == e
	if inner, chained := e.left.(*binaryExpr); chained && stored {
		f.renderer.stored = inner // In a + b + c, all of a + b is kept too.
	}
	left, err := f.defined(e.left)
	if err != nil {
		return nil, err
	}
	right, err := f.defined(e.right)
	if err != nil {
		return nil, err
	}
	if stored {
		right = f.renderer.finishTail(left, right)
	}
	v, err := e.apply(f.renderer.budget, left, right)
	err = f.followOperator(v, err, left, right)
	return v, f.blame(e.site, err, operand{e.left, left}, operand{e.right, right})
}

type concatExpr struct {
	site
	parts []expression
}

func (e *concatExpr) eval(f *frame) (Value, error) {
	var parts []Value             // Kept only where one that is marked makes a difference.
	texts := make([]string, 0, 8) // A constant size keeps it off the heap.
	for _, part := range e.parts {
		v, err := part.eval(f)
		if err != nil {
			return nil, err
		}
		text, err := Text(v)
		if err != nil {
			return nil, part.where().fail(err)
		}
		texts = append(texts, text)
		if f.marksConcat {
			parts = append(parts, v)
		}
	}
	if slices.ContainsFunc(parts, IsMarked) {
		joined, err := JoinMarked("", parts)
		return joined, e.fail(f.followOperator(joined, err, "", value.Tuple(parts)))
	}
	joined, err := f.renderer.budget.join(texts...)
	return joined, e.fail(err)
}

type comparison struct {
	site
	holds func(a, b Value) (bool, error)
	right expression
}

type compareExpr struct {
	site
	first expression
	links []comparison
}

func (e *compareExpr) eval(f *frame) (Value, error) {
	v, err := e.first.eval(f)
	if err != nil {
		return nil, err
	}
	left := operand{e.first, v}
	for _, link := range e.links {
		if v, err = link.right.eval(f); err != nil {
			return nil, err
		}
		right := operand{link.right, v}
		holds, err := link.holds(left.value, right.value)
		if err == nil {
			err = f.renderer.budget.spendOnSearch(v)
		}
		if !holds || err != nil {
			return false, f.blame(link.site, err, left, right)
		}
		left = right
	}
	return true, nil
}

// captureExpr is the body of a set block or filter block.
type captureExpr struct {
	site
	body []statement
}

func (e *captureExpr) eval(f *frame) (Value, error) {
	v, err := f.child().capture(e.body)
	if IsUndefined(err) {
		return &value.Undefined{Err: err}, nil
	}
	return autoescaped(f.autoescape, v, err)
}
