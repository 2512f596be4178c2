package safefile

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// PermBits are the bits of a file's mode that chmod sets.
const PermBits = 0o7777

// Mode is an octal or symbolic mode. The zero Mode changes nothing.
type Mode struct{ clauses []clause }

// clause is one operation of a symbolic mode, such as the g+w of u=rw,g+w.
type clause struct {
	who      uint32 // The bits that belong to the named classes.
	umasked  bool   // No class was named, so the umask limits r, w and x.
	operator byte
	letters  string
	bits     uint32 // Set whatever the letters say: an octal mode.
}

var classBits = map[rune]uint32{'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': PermBits}

// ExactMode is the mode that sets just these bits.
func ExactMode(bits uint32) Mode {
	return Mode{[]clause{{who: PermBits, operator: '=', bits: bits & PermBits}}}
}

// ParseMode reads an octal mode such as 0644, or a symbolic one such as u=rwX,go-w.
func ParseMode(text string) (Mode, error) {
	if bits, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "0o"), 8, 32); err == nil {
		if bits > PermBits {
			return Mode{}, fmt.Errorf("invalid mode %q: only permission bits, up to 7777, are allowed", text)
		}
		return ExactMode(uint32(bits)), nil
	}
	var mode Mode
	for part := range strings.SplitSeq(text, ",") {
		clauses, ok := parseClauses(part)
		if !ok {
			return Mode{}, fmt.Errorf("mode must be in octal or symbolic form, such as '0644' or 'u=rw,go=r', not %q", text)
		}
		mode.clauses = append(mode.clauses, clauses...)
	}
	return mode, nil
}

func parseClauses(part string) (clauses []clause, ok bool) {
	rest := strings.TrimLeft(part, "ugoa")
	var who uint32
	for _, class := range part[:len(part)-len(rest)] {
		who |= classBits[class]
	}
	umasked := who == 0
	if umasked {
		who = PermBits
	}
	for rest != "" {
		if strings.IndexAny(rest, "+-=") != 0 {
			return nil, false
		}
		after := strings.TrimLeft(rest[1:], "rwxXstugo")
		clauses = append(clauses, clause{who: who, umasked: umasked, operator: rest[0], letters: rest[1 : len(rest)-len(after)]})
		rest = after
	}
	return clauses, len(clauses) > 0
}

// IsSet reports whether the mode says anything.
func (m Mode) IsSet() bool { return len(m.clauses) > 0 }

// Apply returns the permission bits that the mode makes of the current ones.
func (m Mode) Apply(current uint32, isDir bool) uint32 {
	current &= PermBits
	for _, c := range m.clauses {
		bits := c.expand(current, isDir) & c.who
		switch c.operator {
		case '+':
			current |= bits
		case '-':
			current &^= bits
		default:
			current = current&^c.who | bits
		}
	}
	return current
}

func (c clause) expand(current uint32, isDir bool) uint32 {
	const everyone = 0o111
	bits := c.bits
	for _, letter := range c.letters {
		switch letter {
		case 'r':
			bits |= 4 * everyone
		case 'w':
			bits |= 2 * everyone
		case 'x':
			bits |= everyone
		case 'X':
			if isDir || current&everyone != 0 {
				bits |= everyone
			}
		case 's':
			bits |= unix.S_ISUID | unix.S_ISGID
		case 't':
			bits |= unix.S_ISVTX
		case 'u':
			bits |= (current >> 6 & 7) * everyone
		case 'g':
			bits |= (current >> 3 & 7) * everyone
		case 'o':
			bits |= (current & 7) * everyone
		}
	}
	if c.umasked {
		bits &^= Umask()
	}
	return bits
}

// Umask is the process's umask.
func Umask() uint32 { return umask() }

var umask = sync.OnceValue(func() uint32 {
	// Asking the kernel means setting it, which other threads would see.
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nUmask:\t")
	line, _, _ := strings.Cut(rest, "\n")
	if mask, err := strconv.ParseUint(line, 8, 32); err == nil {
		return uint32(mask)
	}
	mask := unix.Umask(0o077)
	unix.Umask(mask)
	return uint32(mask)
})
