package jinja

import (
	"encoding/hex"
	"errors"
	"strings"

	"golang.org/x/net/idna"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/charset"
)

func codec(c *Call) (name, onError string, err error) {
	name, onError = "utf-8", "strict"
	err = c.Unpack("encoding?", &name, "errors?", &onError)
	return strings.ReplaceAll(strings.ToLower(name), "_", "-"), onError, err
}

func encode(c *Call, s string) (Value, error) {
	data, err := encoded(c, s)
	if secrets := c.Renderer.env.Secrets; !secrets.Empty() {
		secrets.Derive(value.Bytes(data).String(), s) // As a template may print it.
	}
	c.Renderer.budget.marked = true
	return value.Bytes(data), err
}

func encoded(c *Call, s string) (string, error) {
	name, onError, err := codec(c)
	if err != nil {
		return "", err
	}
	if name == "idna" {
		return idna.ToASCII(s)
	}
	set, err := charset.Find(name)
	if err != nil {
		return "", err
	}
	if standIn, lenient := map[string]rune{"ignore": -1, "replace": '?'}[onError]; lenient {
		s = strings.Map(func(r rune) rune {
			if _, err := set.Encode(string(r)); err != nil {
				return standIn
			}
			return r
		}, s)
	}
	data, err := set.Encode(s)
	return string(data), err
}

func decode(c *Call, s string) (Value, error) {
	name, onError, err := codec(c)
	switch {
	case err != nil:
		return nil, err
	case name == "idna":
		return idna.ToUnicode(s)
	case name == "unicode-escape":
		return unescape(s)
	}
	set, err := charset.Find(name)
	if err != nil {
		return nil, err
	}
	text, err := set.Decode([]byte(s))
	if standIn, lenient := map[string]string{"ignore": "", "replace": "\ufffd"}[onError]; lenient {
		text = strings.ToValidUTF8(text, standIn)
	}
	return text, err
}

// bytesMethod finds a method of bytes. Most are those of a string, which give the same for ASCII.
func bytesMethod(name string) stringMethod {
	method := stringMethods()[name]
	switch {
	case name == "decode":
		return decode
	case name == "hex":
		return plain(func(s string) string { return hex.EncodeToString([]byte(s)) })
	case method == nil:
		return nil
	}
	return func(c *Call, s string) (Value, error) {
		if !isASCII(s) {
			return nil, errors.New("these bytes are not ASCII: call it before encode()")
		}
		c.withoutMarks(Strict, nil)
		result, err := method(c, s)
		return retyped[value.Bytes](result), err
	}
}

// decoder is eval for a .decode that is called. The bytes of !!binary and of Python's plugins come as a string.
func (e *attrExpr) decoder(f *frame) (Value, error) {
	owner, err := e.owner.eval(f)
	if err != nil {
		return nil, err
	}
	if text, ok := owner.(string); ok {
		owner = value.Bytes(text)
	}
	return f.part(e.site, owner, GetAttr(owner, e.name)), nil
}
