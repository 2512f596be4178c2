package config

import (
	"slices"
	"strings"
)

// The callbacks of Ansible and its collections that change Drover's own text, by their short names.
var (
	YAMLCallbacks    = []string{"yaml", "debug"}
	ProfileCallbacks = []string{"profile_tasks", "profile_roles", "timer"}
	TerseCallbacks   = []string{"skippy"}
)

// formats is the callbacks that are written in Go.
var formats = []string{"default", "json", "junit", "minimal", "oneline", "tree"}

// Callbacks returns the callbacks that the settings name, the one for standard output first.
func (c *Config) Callbacks() []string {
	names := []string{c.StdoutCallback}
	for _, name := range c.CallbacksEnabled {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// NativeCallback returns the short name of a callback that needs no Python, or else "".
func NativeCallback(name string) string {
	for _, collection := range [...]string{"ansible.builtin.", "ansible.legacy.", "ansible.posix.", "community.general."} {
		name = strings.TrimPrefix(name, collection)
	}
	if slices.Contains(slices.Concat(formats, YAMLCallbacks, ProfileCallbacks, TerseCallbacks), name) {
		return name
	}
	return ""
}

// HasCallback reports whether the settings name one of these callbacks.
func (c *Config) HasCallback(short []string) bool {
	return slices.ContainsFunc(c.Callbacks(), func(name string) bool { return slices.Contains(short, NativeCallback(name)) })
}

// PrettyResults is callback_format_pretty, or usual if that is not set.
func (c *Config) PrettyResults(usual bool) bool {
	if c.IsSet("CALLBACK_FORMAT_PRETTY") {
		return c.FormatPretty
	}
	return usual
}

// CallbackOrigin is the Origin of the setting that names a callback.
func (c *Config) CallbackOrigin(callback string) string {
	if callback == c.StdoutCallback {
		return c.Origin("DEFAULT_STDOUT_CALLBACK")
	}
	return c.Origin("CALLBACKS_ENABLED")
}
