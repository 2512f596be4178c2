package content

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
)

const defaultFilters = "/etc/ansible/plugin_filters.yml"

// readRejected lists the modules that plugin_filters_cfg rules out. A file that
// can't be understood rules out all, where Ansible would warn and allow all.
func readRejected(configured string) (names []string, err error) {
	path := cmp.Or(configured, defaultFilters)
	data, err := os.ReadFile(path)
	if configured == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var parsed value.Value
	if err == nil {
		parsed, err = yaml.ParseData(data)
	}
	if err != nil {
		return nil, fmt.Errorf("read plugin_filters_cfg: %w", err)
	}
	filters, _ := parsed.(*value.Dict)
	listed := filters.Value("module_rejectlist")
	items, isList := value.Sequence(listed)
	if value.Str(filters.Value("filter_version")) != "1.0" || !filters.Has("module_rejectlist") || listed != nil && !isList {
		return nil, fmt.Errorf("%s must have `filter_version: '1.0'` and a list under module_rejectlist", path)
	}
	for _, item := range items {
		names = append(names, value.Str(item))
	}
	return names, nil
}

// checkRejected applies plugin_filters_cfg to a module that is ansible-core's or the user's own.
func (f *Finder) checkRejected(kind Kind, collection, name string) error {
	if kind != Module && kind != Action || collection != Legacy && collection != Builtin {
		return nil
	}
	names, err := f.rejected()
	if slices.Contains(names, name) {
		return fmt.Errorf("it is on the module_rejectlist in %s", cmp.Or(f.config.PluginFilters, defaultFilters))
	}
	return err
}
