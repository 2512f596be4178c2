package config

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
)

// BecomeMethods are those that Drover knows, by their short names. Each only changes the user.
var BecomeMethods = []string{
	"sudo", "su", "sudosu", "doas", "dzdo", "ksu", "machinectl", "pbrun", "pfexec", "pmrun", "run0", "sesu",
}

// Become is the settings that each become method may have for itself.
type Become struct{ User, Exe, Flags string }

// BecomePrefix is the word in the names of a method's own settings and variables, as in ansible_su_user.
func BecomePrefix(method string) string {
	if method == "sudosu" {
		return "sudo"
	}
	return method
}

// BecomeWith gives the settings that hold for a method.
func (c *Config) BecomeWith(method string) Become {
	own := c.methods[method]
	return Become{
		User:  cmp.Or(c.BecomeUserFlag, own.User, c.BecomeUser),
		Exe:   cmp.Or(own.Exe, c.BecomeExe),
		Flags: cmp.Or(own.Flags, c.BecomeFlags),
	}
}

// fillMethods reads the likes of ANSIBLE_SU_USER and [su_become_plugin] user.
// Any environment variable beats the file, so the one for all methods is looked for too.
func (l *loader) fillMethods() {
	l.methods = map[string]Become{}
	for _, method := range BecomeMethods {
		prefix := BecomePrefix(method)
		read := func(variable, key string) string {
			tag := fmt.Sprintf(`env:"%s_%s,BECOME_%[2]s" ini:"%s_become_plugin.%s"`, strings.ToUpper(prefix), variable, prefix, key)
			text, _, _ := l.lookup(reflect.StructTag(tag))
			return text
		}
		l.methods[method] = Become{User: read("USER", "user"), Exe: read("EXE", "executable"), Flags: read("FLAGS", "flags")}
	}
}
