package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyini"
)

// origin is where the user made a setting.
type origin struct {
	key string
	pos diag.Pos // Empty for an environment variable.
}

type loader struct {
	*Config
	env map[string]string
	cwd string
	ini pyini.File
}

// Default is the settings of a user who has made none.
func Default() *Config {
	l := loader{Config: &Config{}, env: map[string]string{"HOME": os.Getenv("HOME")}}
	_ = l.fill() // Only the user's values can be wrong.
	return l.Config
}

// Load reads the first ansible.cfg that it finds, then environ over it. Before
// running anything, call Check too.
func Load(environ []string, cwd string) (*Config, error) {
	l := loader{Config: &Config{origins: map[string]origin{}}, env: map[string]string{}, cwd: cwd}
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		l.env[name] = text
	}
	if l.File = l.findFile(); l.File != "" {
		data, err := os.ReadFile(l.File)
		if err != nil {
			return nil, fmt.Errorf("read the configuration: %w", err)
		}
		if l.ini, err = parseINI(data, l.File); err != nil {
			return nil, err
		}
	}
	if err := l.fill(); err != nil {
		return nil, err
	}
	l.fillMethods()
	return l.Config, nil
}

func (l *loader) findFile() string {
	const name = "ansible.cfg"
	if path := l.env["ANSIBLE_CONFIG"]; path != "" {
		path = l.path(path, l.cwd)
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = filepath.Join(path, name)
		}
		if exists(path) {
			return path
		}
		l.ignored = diag.Errorf(diag.Pos{}, "ANSIBLE_CONFIG names %s, which does not exist", path).WithHint("mend the variable, or unset it")
	}
	if path := filepath.Join(l.cwd, name); exists(path) {
		if info, err := os.Stat(l.cwd); err == nil && info.Mode()&0o002 == 0 {
			return path
		}
		l.ignored = diag.Errorf(diag.Pos{}, "%s can't be trusted, since anyone can write to its folder", path).
			WithHint("run chmod o-w on the folder, or name the file in ANSIBLE_CONFIG")
	}
	for _, path := range []string{l.path("~/."+name, l.cwd), "/etc/ansible/" + name} {
		if exists(path) {
			return path
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (l *loader) fill() error {
	for field, target := range reflect.ValueOf(l.Config).Elem().Fields() {
		name := field.Tag.Get("name")
		if name == "" {
			continue
		}
		text, from, set := l.lookup(field.Tag)
		if set {
			l.origins[name] = from
		} else {
			text = l.defaultOf(field.Tag)
		}
		if err := l.assign(target.Addr().Interface(), field.Tag, text, from); err != nil {
			return diag.Errorf(from.pos, "%s is %q, but %w", from.key, text, err)
		}
	}
	return nil
}

func (l *loader) lookup(tag reflect.StructTag) (string, origin, bool) {
	short := strings.TrimPrefix(strings.TrimPrefix(tag.Get("name"), "DEFAULT_"), "ANSIBLE_")
	for name := range strings.SplitSeq(cmp.Or(tag.Get("env"), short), ",") {
		name = strings.TrimPrefix("ANSIBLE_"+name, "ANSIBLE_$")
		if text, ok := l.env[name]; ok {
			return text, origin{key: name}, true
		}
	}
	for key := range strings.SplitSeq(cmp.Or(tag.Get("ini"), strings.ToLower(short)), ",") {
		section, name, ok := strings.Cut(key, ".")
		if !ok {
			section, name = "defaults", key
		}
		for _, entry := range slices.Backward(l.ini.Entries(section)) {
			if entry.Key == name {
				return unquote(strings.TrimSpace(entry.Value)), origin{name, diag.Pos{File: l.File, Line: entry.Line}}, true
			}
		}
	}
	return "", origin{}, false
}

func (l *loader) defaultOf(tag reflect.StructTag) string {
	if folder := tag.Get("plugins"); folder != "" {
		return l.Home + "/plugins/" + folder + ":/usr/share/ansible/plugins/" + folder
	}
	first, _, _ := strings.Cut(tag.Get("choices"), ",")
	return cmp.Or(first, strings.ReplaceAll(tag.Get("default"), "{home}", l.Home))
}

func (l *loader) assign(target any, tag reflect.StructTag, text string, from origin) (err error) {
	base := l.cwd
	if from.pos.File != "" {
		base = filepath.Dir(from.pos.File)
	}
	switch target := target.(type) {
	case *bool:
		var ok bool
		if *target, ok = value.Boolean(text); !ok && text != "" {
			l.Warnings = append(l.Warnings, diag.Errorf(from.pos,
				"%s is %q, which is neither true nor false, so it counts as false", from.key, text))
		}
	case *int:
		*target, err = wholeNumber(text)
	case *time.Duration:
		var seconds int
		seconds, err = wholeNumber(text)
		*target = time.Duration(seconds) * time.Second
	case *string:
		*target, err = l.word(tag, text, base)
	case *[]string:
		*target = l.list(tag, text, base)
	}
	return err
}

func wholeNumber(text string) (int, error) {
	n, err := strconv.ParseInt(cmp.Or(strings.TrimSpace(text), "0"), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("it must be a whole number%s", commentHint(text))
	}
	return int(n), nil
}

func commentHint(text string) string {
	if strings.Contains(text, "#") {
		return "; a comment after a value starts with a semicolon"
	}
	return ""
}

func (l *loader) word(tag reflect.StructTag, text, base string) (string, error) {
	switch choices := tag.Get("choices"); {
	case choices != "" && !slices.Contains(strings.Split(choices, ","), text):
		return "", fmt.Errorf("it must be one of %s%s", strings.ReplaceAll(choices, ",", ", "), commentHint(text))
	case tag.Get("kind") == "path" && text != "":
		return l.path(text, base), nil
	case tag.Get("kind") == "plugin":
		return ShortName(text), nil
	}
	return text, nil
}

// ShortName is the name of a built-in plugin without its collection.
func ShortName(plugin string) string {
	return strings.TrimPrefix(strings.TrimPrefix(plugin, "ansible.builtin."), "ansible.legacy.")
}

func (l *loader) list(tag reflect.StructTag, text, base string) []string {
	separator, arePaths := ",", tag.Get("kind") == "pathlist"
	if tag.Get("kind") == "pathspec" || tag.Get("plugins") != "" {
		separator, arePaths = ":", true
	}
	var items []string
	for item := range strings.SplitSeq(text, separator) {
		if item = unquote(strings.TrimSpace(item)); item != "" && arePaths {
			items = append(items, l.path(item, base))
		} else if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// path expands {{CWD}}, variables and ~, and makes the result absolute.
func (l *loader) path(text, base string) string {
	text = os.Expand(strings.ReplaceAll(text, "{{CWD}}", l.cwd), func(name string) string {
		if text, ok := l.env[name]; ok {
			return text
		}
		return "$" + name
	})
	if text == "~" || strings.HasPrefix(text, "~/") {
		text = cmp.Or(l.env["HOME"], "/") + text[1:]
	}
	if filepath.IsAbs(text) {
		return filepath.Clean(text)
	}
	return filepath.Join(base, text)
}

func unquote(text string) string {
	if n := len(text); n > 1 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : n-1]
	}
	return text
}

// IsSet reports whether the user made the setting with this name of Ansible's.
func (c *Config) IsSet(name string) bool {
	_, ok := c.origins[name]
	return ok
}

// Get returns a setting by Ansible's name for it, such as DEFAULT_ROLES_PATH.
func (c *Config) Get(name string) (value.Value, bool) {
	if name == "CONFIG_FILE" {
		return orNil(c.File), true
	}
	for field, setting := range reflect.ValueOf(c).Elem().Fields() {
		if name == "" || field.Tag.Get("name") != name {
			continue
		}
		switch setting := setting.Interface().(type) {
		case []string:
			return value.ListOf(setting), true
		case time.Duration:
			return int(setting / time.Second), true
		case string:
			return orNil(setting), true
		default:
			return setting, true
		}
	}
	return nil, false
}

func orNil(text string) value.Value {
	if text == "" {
		return nil
	}
	return text
}
