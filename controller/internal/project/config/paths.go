package config

import (
	"reflect"
	"strings"
)

// Paths points at each path in the settings, so that a copy of the project elsewhere can adjust them.
// content lists those of them that hold roles, collections or plugins.
func (c *Config) Paths() (all, content []*string) {
	for field, v := range reflect.ValueOf(c).Elem().Fields() {
		kind, plugins := field.Tag.Get("kind"), field.Tag.Get("plugins") != ""
		if !strings.HasPrefix(kind, "path") && !plugins {
			continue
		}
		if one, ok := reflect.TypeAssert[*string](v.Addr()); ok {
			all = append(all, one)
		}
		list, _ := reflect.TypeAssert[[]string](v)
		for i := range list {
			if all = append(all, &list[i]); plugins || kind == "pathspec" {
				content = append(content, &list[i])
			}
		}
	}
	return all, content
}
