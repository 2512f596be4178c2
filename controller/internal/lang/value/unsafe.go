package value

import (
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Text marked !unsafe is an ordinary string, yet must not serve as an expression. So it is known
// by where its bytes are: a copy of the value shares them, and an equal string from elsewhere does not.
var (
	unsafeTexts sync.Map // The first byte of each.
	anyUnsafe   atomic.Bool
)

// MarkUnsafe returns text as a string for which HoldsUnsafe is true.
func MarkUnsafe(text string) string {
	if text == "" {
		return text
	}
	text = strings.Clone(text)
	unsafeTexts.Store(unsafe.StringData(text), true)
	anyUnsafe.Store(true)
	return text
}

// HoldsUnsafe reports whether v is text marked !unsafe, or a list or mapping from a file with such text in it.
func HoldsUnsafe(v Value) bool {
	if !anyUnsafe.Load() {
		return false
	}
	switch v := v.(type) {
	case string:
		_, marked := unsafeTexts.Load(unsafe.StringData(v))
		return marked
	case *List:
		return v != nil && v.Unsafe
	case *Dict:
		return v != nil && v.Unsafe
	}
	return false
}
