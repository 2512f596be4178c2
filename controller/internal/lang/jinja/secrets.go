package jinja

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// errHidden replaces a cause that might quote a part of a secret.
var errHidden = errors.New("the reason is hidden, since it concerns a secret")

// harmless calls give a size or a place, which tells too little to hide, or only use their input as a key.
var harmless = []string{"length", "count", "wordcount", "find", "rfind", "index", "rindex", "extract"}

// listReaders are the Shallow filters that read all the items of a list.
var listReaders = []string{"join", "reverse", "shuffle", "map", "select", "reject", "sort", "unique", "list"}

// Secret says that the result of this call is a secret, whatever its arguments are.
func (c *Call) Secret() { c.secret = true }

// HideWarnings keeps the text of plugins' warnings from the user, as no_log asks.
func (r *Renderer) HideWarnings(hide bool) { r.budget.hideWarnings = hide }

// follow makes what a call gave secret if a secret went into it, and returns the error to report.
// It reads no more of a lazy container than a plugin of that tolerance has read.
func (c *Call) follow(tolerance Tolerance, in, result Value, err error) error {
	secrets := c.Renderer.env.Secrets
	if c.secret && err == nil {
		secrets.AddValue(result)
		return nil
	}
	if secrets.Empty() || tolerance == Lenient && err == nil {
		return err
	}
	if err != nil && strings.HasPrefix(c.Name, "format") {
		c.Renderer.hideName(err, in)
	}
	inputs := append([]Value{in}, c.Args...)
	for _, v := range c.Kwargs.All() {
		inputs = append(inputs, v)
	}
	escapesItems := c.Name == "xmlattr" || c.Name == "join" && IsMarked(result)
	if tolerance != Strict && !escapesItems {
		readsList := slices.Contains(listReaders, c.Name)
		if !isScalar(in) && err == nil && (!readsList || !isSpelled(in)) {
			return nil // It only picks or arranges items.
		}
		inputs = slices.DeleteFunc(inputs, func(v Value) bool { return !isScalar(v) && (!readsList || !isSpelled(v)) })
	}
	if slices.Contains(harmless, c.Name) {
		result = nil
	}
	return follow(secrets, result, err, inputs...)
}

// followOperator is follow for an operator or slice. On lists, those only arrange items.
func (f *frame) followOperator(result Value, err error, left, right Value) error {
	secrets := f.renderer.env.Secrets
	if secrets.Empty() || !isScalar(left) {
		return err
	}
	return follow(secrets, result, err, left, right)
}

func follow(secrets *secret.Set, result Value, err error, inputs ...Value) error {
	if err == nil {
		secrets.Derive(result, inputs...)
		return nil
	}
	if _, isLimit := errors.AsType[limitError](err); isLimit || IsUndefined(err) || isPlaced(err) {
		return err
	}
	if secrets.Holds(value.Tuple(inputs)) {
		return errHidden
	}
	return err
}

// HideName returns found, which was looked up by a name, path or format. If it is missing and a secret went into
// that, its error names no key: masking would miss a part of the secret, and a hint at a key that is much like it.
func (r *Renderer) HideName(found, by Value) Value {
	if err := Defined(found); err != nil && !r.env.Secrets.Empty() {
		r.hideName(err, by)
	}
	return found
}

func (r *Renderer) hideName(err error, by Value) {
	m, ok := errors.AsType[*missing](err)
	if ok && m.prog == nil && m.scope == nil && r.env.Secrets.Holds(by) {
		m.name = secret.Stars
	}
}

// HoldsSecret reports whether there is a secret anywhere in v.
func (r *Renderer) HoldsSecret(v Value) bool { return r.env.Secrets.Holds(v) }

// HiddenCause stands for the error of an expression that was made from a secret, since that may quote any word of it.
func HiddenCause(err error, pos diag.Pos) error {
	cause := fmt.Errorf("this expression is faulty; %w", errHidden)
	if IsUndefined(err) {
		cause = undefinedText("this expression was made from a secret, and uses something undefined")
	}
	return &diag.Error{Pos: pos, Err: placed{cause}, Hint: "write the variable's name without {{ }}, so that its value is not read as an expression"}
}

func isScalar(v Value) bool {
	switch v.(type) {
	case *value.List, value.Tuple, value.Mapping:
		return false
	}
	return true
}

func isSpelled(v Value) bool {
	_, ok := secret.Spelled(v)
	return ok
}

// shortestConstant passes over the names of keys and tests, such as 'name'.
const shortestConstant = 8

var quotedText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`'[^']*'|"[^"]*"`) })

// fromVault keeps the text of a template that was written in a vault out of its result and its errors.
func (e *Env) fromVault(prog *program, v Value, err error) (Value, error) {
	if u, ok := v.(*value.Undefined); ok {
		return &value.Undefined{Err: e.conceal(u.Err), Broken: u.Broken}, e.conceal(err)
	}
	switch path, _ := pathOf(prog.only); {
	case path != "": // A bare variable brings no text of the vault's.
	case isScalar(v):
		e.Secrets.AddValue(v)
	default: // Reading all of a container would render items that nothing needs.
		for _, quoted := range quotedText().FindAllString(prog.source, -1) {
			if text := quoted[1 : len(quoted)-1]; len(text) >= shortestConstant {
				e.Secrets.Add(text)
			}
		}
	}
	return v, e.conceal(err)
}

// conceal leaves only the place of an error that lies in a vault.
func (e *Env) conceal(err error) error {
	if err == nil || e.Secrets.Empty() {
		return err
	}
	failure, ok := errors.AsType[*diag.Error](err)
	if !ok || !e.Secrets.HasFile(failure.Pos.File) {
		return err
	}
	if IsUndefined(err) {
		return &diag.Error{Pos: failure.Pos, Err: placed{undefinedText("a template in this vault uses something undefined")}, Hint: VaultHint}
	}
	return &diag.Error{Pos: failure.Pos, Err: placed{fmt.Errorf("a template in this vault is faulty; %w", errHidden)}, Hint: VaultHint}
}

// VaultHint is what to do about a template in a vault that fails.
const VaultHint = "read the place with `drover vault view`; if the value is no template, put !unsafe in front of it"
