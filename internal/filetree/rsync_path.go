package filetree

import (
	"fmt"
	"path"
	"strings"

	"github.com/drover-project/drover/internal/py/shlex"
)

// Launch is what an rsync_path asks of the host, beyond starting rsync.
type Launch struct {
	// Before is a shell command that must succeed first, as in "mkdir -p /srv/app && rsync".
	Before string
	// User is whom sudo would run rsync as, if it is used.
	User string
}

// ParseLaunch reads an rsync_path.
func ParseLaunch(text string) (launch Launch, _ error) {
	command := text
	if last := strings.LastIndex(text, "&&"); last >= 0 {
		launch.Before = strings.TrimSpace(text[:last])
		command = text[last+len("&&"):]
	}
	words, err := shlex.Split(command)
	if len(words) > 0 && path.Base(words[0]) == "sudo" {
		launch.User, words = sudoUser(words[1:])
	}
	// The folder or the variables that an earlier command sets would not reach the mirror.
	lasting := strings.Contains(" "+launch.Before, " cd ") || strings.Contains(launch.Before, "umask")
	if text != "" && (err != nil || len(words) != 1 || path.Base(words[0]) != "rsync" || lasting) {
		return launch, fmt.Errorf("the rsync_path %q %w, since no rsync is run; it may be rsync's path, "+
			"after sudo or sudo -u USER, and after COMMAND &&", text, ErrUnsupported)
	}
	return launch, nil
}

// sudoUser reads the options of sudo that it knows, and returns the words after them.
func sudoUser(words []string) (user string, rest []string) {
	user = "root"
	for ; len(words) > 1; words = words[1:] {
		switch word := words[0]; {
		case word == "-u" || word == "--user":
			words = words[1:]
			user = words[0]
		case strings.HasPrefix(word, "--user="):
			user = strings.TrimPrefix(word, "--user=")
		case strings.HasPrefix(word, "-u"):
			user = strings.TrimPrefix(word, "-u")
		case word != "--" && (!strings.HasPrefix(word, "-") || strings.Trim(word[1:], "nHES") != ""):
			return user, words
		}
	}
	return user, words
}
