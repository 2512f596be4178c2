package jinja

import (
	"strings"
	"unicode/utf8"
)

// markEvery is how many characters lie between two marks of a characterIndex.
const markEvery = 32

// characterIndex finds the characters of a string by number.
type characterIndex struct {
	text   string
	length int
	// marks has the offset of every markEvery-th character. It is filled on first need.
	marks []int
}

// indexOf remembers long strings, so that a loop over their characters counts them once.
func (b *budget) indexOf(text string) *characterIndex {
	index, found := new(characterIndex), false
	if b != nil && len(text) >= longText {
		index, found = b.indexes.use(func(known *characterIndex) bool { return known.text == text })
	}
	if !found {
		*index = characterIndex{text: text, length: utf8.RuneCountInString(text)}
	}
	return index
}

// offset is where character n starts. For n == length it is the end.
func (c *characterIndex) offset(n int) int {
	switch {
	case c.length == len(c.text):
		return n
	case n == c.length:
		return len(c.text)
	case c.marks == nil && n >= markEvery:
		count := 0
		for at := range c.text {
			if count%markEvery == 0 {
				c.marks = append(c.marks, at)
			}
			count++
		}
	}
	at := 0
	if n >= markEvery {
		at = c.marks[n/markEvery]
	}
	for range n % markEvery {
		_, size := utf8.DecodeRuneInString(c.text[at:])
		at += size
	}
	return at
}

func (c *characterIndex) between(start, stop int) string {
	return c.text[c.offset(start):c.offset(max(start, stop))]
}

// at is text[i], which counts from the end if i is negative.
func (c *characterIndex) at(i int) (Value, bool) {
	if i < 0 {
		i += c.length
	}
	if i < 0 || i >= c.length {
		return nil, false
	}
	return c.between(i, i+1), true
}

func (c *characterIndex) slice(bounds [3]Value) (Value, error) {
	r, err := indexes(c.length, bounds)
	if err != nil {
		return nil, err
	}
	if r.Step == 1 {
		return c.between(r.Start, r.Stop), nil
	}
	var picked strings.Builder
	for i := range r.Len() {
		picked.WriteString(c.between(r.At(i), r.At(i)+1))
	}
	return picked.String(), nil
}

// Len is Python's len(v). It counts a long string only once.
func (c *Call) Len(v Value) (int, error) {
	if text, ok := v.(string); ok && len(text) >= longText {
		return c.Renderer.budget.indexOf(text).length, nil
	}
	return Len(v)
}

// GetItem is the function of that name. It counts a long string only once.
func (c *Call) GetItem(v, key Value) Value {
	text, isText := v.(string)
	if i, isIndex := key.(int); isText && isIndex {
		if character, ok := c.Renderer.budget.indexOf(text).at(i); ok {
			return character
		}
	}
	return c.Renderer.HideName(GetItem(v, key), key)
}
