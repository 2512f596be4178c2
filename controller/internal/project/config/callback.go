package config

import (
	"slices"
	"strings"
)

// The callbacks of Ansible and its collections that Drover has a format for, by their short names.
var (
	YAMLCallbacks    = []string{"yaml", "debug"}
	ProfileCallbacks = []string{"profile_tasks", "profile_roles", "timer"}
	TerseCallbacks   = []string{"skippy"}
)

func (c *Config) callbacks() []string {
	return slices.Compact(slices.Sorted(slices.Values(append([]string{c.StdoutCallback}, c.CallbacksEnabled...))))
}

func among(short []string) func(callback string) bool {
	return func(callback string) bool {
		return slices.Contains(short, callback[strings.LastIndexByte(callback, '.')+1:])
	}
}

// HasCallback reports whether the settings name one of these callbacks.
func (c *Config) HasCallback(short []string) bool {
	return slices.ContainsFunc(c.callbacks(), among(short))
}

// ForeignCallbacks returns the callbacks in the settings that Drover has no format for.
func (c *Config) ForeignCallbacks() []string {
	return slices.DeleteFunc(c.callbacks(), among(slices.Concat([]string{"default"}, YAMLCallbacks, ProfileCallbacks, TerseCallbacks)))
}

// CallbackOrigin is the Origin of the setting that names a callback.
func (c *Config) CallbackOrigin(callback string) string {
	if callback == c.StdoutCallback {
		return c.Origin("DEFAULT_STDOUT_CALLBACK")
	}
	return c.Origin("CALLBACKS_ENABLED")
}
