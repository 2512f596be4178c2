package emit

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

const (
	stars = "********"
	// Shorter values, such as "80" or "yes", would mask ordinary text and so give themselves away.
	shortestSecret = 4
)

// Mask hides the values that came from a vault. It never changes once made.
type Mask struct {
	from    int             // How many secrets it was made from.
	starts  map[uint32]bool // The first bytes of each secret, for a quick test.
	secrets []string        // Sorted.
}

// Mask returns the mask for all secrets that have been opened so far.
func (s *Stream) Mask() *Mask {
	secrets := s.secrets()
	s.maskMu.Lock()
	defer s.maskMu.Unlock()
	if len(secrets) > s.mask.from {
		s.mask = newMask(secrets)
	}
	return s.mask
}

func newMask(secrets []string) *Mask {
	m := &Mask{from: len(secrets), starts: map[uint32]bool{}}
	for _, secret := range secrets {
		// Output is shown a line at a time, often indented, so each line is a secret of its own.
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				m.secrets = append(m.secrets, line)
				m.starts[start(line)] = true
			}
		}
	}
	slices.Sort(m.secrets)
	m.secrets = slices.Compact(m.secrets)
	return m
}

func start(text string) uint32 {
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
}

// match returns the length of the longest secret that text starts with, and
// whether more text could still complete a longer one.
func (m *Mask) match(text string) (size int, open bool) {
	if len(text) >= shortestSecret && !m.starts[start(text)] {
		return 0, false
	}
	head := text[:min(len(text), shortestSecret)]
	first, _ := slices.BinarySearch(m.secrets, head)
	for _, secret := range m.secrets[first:] {
		switch {
		case !strings.HasPrefix(secret, head):
			return size, open
		case strings.HasPrefix(text, secret):
			size = len(secret)
		case strings.HasPrefix(secret, text):
			open = true
		}
	}
	return size, open
}

// scan masks text, whose first hidden bytes belong to a secret that is masked
// already. Unless final, it stops where a secret may be cut short, and returns the rest.
func (m *Mask) scan(text string, hidden int, final bool) (masked, rest string, restHidden int) {
	var out strings.Builder
	copied, at := hidden, 0
	for ; at < len(text) && len(m.secrets) > 0; at++ {
		size, open := m.match(text[at:])
		if open && !final {
			rest = text[at:]
			break
		}
		if size > 0 && at >= copied {
			out.WriteString(text[copied:at])
			out.WriteString(stars)
		}
		if size > 0 {
			copied = max(copied, at+size) // Secrets may overlap.
		}
	}
	end := len(text) - len(rest)
	if copied == 0 {
		return text[:end], rest, 0
	}
	out.WriteString(text[min(copied, end):end])
	return out.String(), rest, max(0, copied-end)
}

// String masks text.
func (m *Mask) String(text string) string {
	masked, _, _ := m.scan(text, 0, true)
	return masked
}

// Value masks every string in v, without changing v.
func (m *Mask) Value(v value.Value) value.Value {
	if len(m.secrets) == 0 {
		return v
	}
	if items, ok := value.Sequence(v); ok {
		masked := value.NewList()
		for _, item := range items {
			masked.Append(m.Value(item))
		}
		return masked
	}
	switch v := v.(type) {
	case string:
		return m.String(v)
	case *value.Dict:
		masked := value.NewDict(v.Len())
		for key, item := range v.All() {
			masked.Set(key, m.Value(item))
		}
		return masked
	}
	return v
}

// Chunks masks output that arrives in pieces. Its zero value is ready.
type Chunks struct {
	held   string
	hidden int
}

// Next returns what can be shown now. It holds back only what may be the start of a secret.
func (c *Chunks) Next(m *Mask, chunk []byte, final bool) []byte {
	var masked string
	masked, c.held, c.hidden = m.scan(c.held+string(chunk), c.hidden, final)
	return []byte(masked)
}
