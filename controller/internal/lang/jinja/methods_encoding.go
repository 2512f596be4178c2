package jinja

import (
	"strings"

	"golang.org/x/net/idna"

	"github.com/drover-project/drover/internal/charset"
)

// Text and bytes are one type, so encode gives a string that holds the bytes.

func codec(c *Call) (name, onError string, err error) {
	name, onError = "utf-8", "strict"
	err = c.Unpack("encoding?", &name, "errors?", &onError)
	return strings.ReplaceAll(strings.ToLower(name), "_", "-"), onError, err
}

func encode(c *Call, s string) (Value, error) {
	name, onError, err := codec(c)
	if err != nil {
		return nil, err
	}
	if name == "idna" {
		return idna.ToASCII(s)
	}
	set, err := charset.Find(name)
	if err != nil {
		return nil, err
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

func isEncodeCall(e expression) bool {
	call, isCall := e.(*callExpr)
	if !isCall {
		return false
	}
	attr, isAttr := call.callee.(*attrExpr)
	return isAttr && attr.name == "encode"
}

// bytesExpr stands for encoded text that is about to be measured, which goes by bytes and not by characters.
type bytesExpr struct {
	site
	encoded expression
}

func (e *bytesExpr) eval(f *frame) (Value, error) {
	v, err := e.encoded.eval(f)
	if text, ok := v.(string); ok {
		return Range{0, len(text), 1}, err
	}
	return v, err
}
