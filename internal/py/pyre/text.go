package pyre

import (
	"slices"
	"sync"
	"unicode/utf8"
)

// strayBase is added to a byte that is no character, as Python's surrogateescape does.
const strayBase = 0xDC00

func decode(dst []rune, s string, flags Flags) []rune {
	dst = slices.Grow(dst, len(s))
	for i := 0; i < len(s); {
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			if r, size = utf8.DecodeRuneInString(s[i:]); size == 1 || flags&Bytes != 0 {
				r, size = strayBase+rune(s[i]), 1
			}
		}
		dst = append(dst, r)
		i += size
	}
	return dst
}

// subject is a text as the engine reads it, and the way back to byte offsets.
type subject struct {
	runes  []rune
	narrow bool // Every character is one byte.
	// The last position converted. The next is near, so a pass over the text stays linear.
	index, offset int
}

var subjects = sync.Pool{New: func() any { return new(subject) }}

func newSubject(s string, flags Flags) *subject {
	t, _ := subjects.Get().(*subject)
	*t = subject{runes: decode(t.runes[:0], s, flags)}
	t.narrow = len(t.runes) == len(s)
	return t
}

func (t *subject) release() {
	const maxPooled = 1 << 16
	if cap(t.runes) <= maxPooled {
		subjects.Put(t)
	}
}

func (t *subject) byteOffset(index int) int {
	if t.narrow {
		return index
	}
	for ; t.index < index; t.index++ {
		t.offset += max(1, utf8.RuneLen(t.runes[t.index]))
	}
	for ; t.index > index; t.index-- {
		t.offset -= max(1, utf8.RuneLen(t.runes[t.index-1]))
	}
	return t.offset
}
