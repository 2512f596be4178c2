package check

import (
	"errors"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/files/archive"
)

// toolOptions names the options for rsync, tar and unzip that the native modules can't honour.
func (c *Checker) toolOptions(t *playbook.Task) {
	switch t.Action.Name {
	case "synchronize":
		c.rsyncOptions(t)
	case "unarchive":
		given := argument(t, "extra_opts")
		if err := archive.CheckOptions(literalWords(given.Value)); errors.Is(err, archive.ErrUnsupported) {
			c.Warn(diag.Errorf(given.Pos, "%w, so this task goes to Ansible's unarchive", err).
				WithHint("that needs ansible-core on this machine, and Python on the host"))
		}
	}
}

func (c *Checker) rsyncOptions(t *playbook.Task) {
	refuse := func(name string, err error) {
		if errors.Is(err, filetree.ErrUnsupported) {
			c.Error(diag.At(argument(t, name).Pos, err))
		}
	}
	words, _ := shlex.Split(strings.Join(literalWords(t.Args.Value("rsync_opts")), " "))
	refuse("rsync_opts", filetree.CheckOptions(words))
	if path, literal := t.Args.Value("rsync_path").(string); literal {
		_, err := filetree.ParseLaunch(path)
		refuse("rsync_path", err)
	}
}

// literalWords returns the items of a list argument. A template stands as an option that every parser knows.
func literalWords(given value.Value) (words []string) {
	if text, literal := given.(string); literal && text != "" {
		return strings.Split(text, ",")
	}
	list, _ := given.(*value.List)
	for _, item := range list.Items() {
		word, literal := item.(string)
		if !literal {
			word = "-q"
		}
		words = append(words, word)
	}
	return words
}
