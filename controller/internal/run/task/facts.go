package task

import (
	"regexp"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
)

// restricted matches the variables that say where, and as whom, a task runs.
var restricted = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(drover_.*|ansible_(host|port|user|password|connection|timeout|private_key_file|` +
		`become.*|(` + strings.Join(config.BecomeMethods, "|") + `)_.*|` +
		`(ssh|paramiko|winrm|psrp|shell)_.*|.*_interpreter|remote_tmp|async_dir|` +
		`rsync_path|playbook_python|module_compression|pipelining|facts))$`)
})

var hostKeyFact = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^ansible_ssh_host_(key_|pub_keys)`) })

// withoutRestricted drops the facts by which a host could redirect its own tasks, or gain a user.
func withoutRestricted(facts *value.Dict, warn func(string)) *value.Dict {
	kept := value.NewDict(facts.Len())
	for key, v := range facts.All() {
		if name := value.Str(key); restricted().MatchString(name) && !hostKeyFact().MatchString(name) {
			warn("a module returned the fact " + name + ", which only the inventory or a playbook may set; it is dropped")
			continue
		}
		kept.Set(key, v)
	}
	return value.Freeze(kept)
}
