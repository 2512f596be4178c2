package sshargs

import (
	"cmp"
	"strings"

	"github.com/drover-project/drover/internal/py/shlex"
)

// ForwardAgent finds that option in ssh's arguments: "yes", a socket's path, $VARIABLE, or nothing if it is off.
// As for ssh, the first option counts, but the last -A or -a overrides it.
func ForwardAgent(arguments string) string {
	if !strings.Contains(arguments, "A") && !strings.Contains(strings.ToLower(arguments), "forwardagent") {
		return ""
	}
	words, _ := shlex.Split(arguments) // Ssh would not start with those that can't be split.
	flags, _ := parse(words)
	var setting string
	for _, f := range flags {
		switch option, value := f.option(); {
		case f.letter == 'A':
			setting = "yes"
		case f.letter == 'a':
			setting = "no"
		case option == "forwardagent":
			setting = cmp.Or(setting, strings.Trim(value, `"`))
		}
	}
	switch strings.ToLower(setting) {
	case "yes", "true":
		return "yes"
	case "no", "false":
		return ""
	}
	return setting
}
