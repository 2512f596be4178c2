package fileops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
)

type flag struct {
	letter rune
	bit    uint32
	name   string // As stat reports it; empty if it doesn't.
}

// knownFlags is in the order of lsattr, with the bits of linux/fs.h.
var knownFlags = [...]flag{
	{'s', 0x1, "zero"}, {'u', 0x2, "undelete"}, {'S', 0x8, "synchronous"}, {'D', 0x10000, "dirsync"},
	{'i', 0x10, "immutable"}, {'a', 0x20, "append"}, {'d', 0x40, "nodump"}, {'A', 0x80, "noatime"},
	{'c', 0x4, "compressed"}, {'E', 0x800, "encrypted"}, {'j', 0x4000, "journaled"}, {'I', 0x1000, "indexed"},
	{'t', 0x8000, "notail"}, {'T', 0x20000, "blockroot"}, {'e', 0x80000, "extents"}, {'C', 0x800000, "nocow"},
	{'x', 0x2000000, ""}, {'F', 0x40000000, ""}, {'N', 0x10000000, "inline"}, {'P', 0x20000000, ""},
	{'V', 0x100000, ""}, {'m', 0x400, ""},
}

// layoutFlags tell how the filesystem keeps a file, so = leaves them as they are.
const layoutFlags = "EIeNV"

// FlagLetters writes flags as lsattr does, without the dashes.
func FlagLetters(flags uint32) string {
	var letters []rune
	for _, f := range knownFlags {
		if flags&f.bit != 0 {
			letters = append(letters, f.letter)
		}
	}
	return string(letters)
}

// FlagNames names the flags that are set.
func FlagNames(flags uint32) []string {
	var names []string
	for _, f := range knownFlags {
		if flags&f.bit != 0 && f.name != "" {
			names = append(names, f.name)
		}
	}
	return names
}

type flagEdit struct{ clear, set uint32 }

func parseFlags(text string) (*flagEdit, error) {
	if text == "" {
		return nil, nil
	}
	var bits, changeable uint32
	for _, letter := range strings.TrimLeft(text, "+-=") {
		i := slices.IndexFunc(knownFlags[:], func(f flag) bool { return f.letter == letter })
		if i < 0 {
			return nil, fmt.Errorf("attributes: %q is not a flag of chattr", letter)
		}
		bits |= knownFlags[i].bit
	}
	for _, f := range knownFlags {
		if !strings.ContainsRune(layoutFlags, f.letter) {
			changeable |= f.bit
		}
	}
	switch text[0] {
	case '+':
		return &flagEdit{set: bits}, nil
	case '-':
		return &flagEdit{clear: bits}, nil
	}
	return &flagEdit{clear: changeable, set: bits & changeable}, nil
}

func (e *flagEdit) plan(f *File) (now, want uint32, err error) {
	if e == nil || !f.IsRegular() && !f.IsDir() {
		return 0, 0, nil
	}
	if now, _, err = safefile.Flags(f.Path); err != nil && e.set == 0 {
		return 0, 0, nil // A filesystem without flags has none to clear.
	}
	return now, now&^e.clear | e.set, err
}

func changeFlags(path string, from, to uint32) error {
	if from == to {
		return nil
	}
	return safefile.SetFlags(path, to)
}
