package content

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/project/config"
)

var waitsToBeNamed = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\s*CALLBACK_(NEEDS_(ENABLED|WHITELIST)\s*=\s*True|TYPE\s*=\s*['"]stdout['"])`)
})

// Callbacks returns the callback plugins that need Python: the files that
// need no setting to run, and the names in the settings that Drover has no format for, with their origins.
func (f *Finder) Callbacks() (files []string, named map[string]string) {
	named = map[string]string{}
	for _, name := range f.config.Callbacks() {
		if config.NativeCallback(name) == "" || f.Own(Callback, name) != nil {
			named[name] = f.config.CallbackOrigin(name)
		}
	}
	for _, file := range f.Files(Callback) {
		name := strings.TrimSuffix(filepath.Base(file), ".py")
		code, _ := os.ReadFile(file) // Ansible too would try one that can't be read, and warn.
		if !waitsToBeNamed().Match(code) && named[name] == "" {
			files = append(files, file)
		}
	}
	return files, named
}
