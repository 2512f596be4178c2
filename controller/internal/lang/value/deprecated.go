package value

// Deprecate has templates give a notice when they read a key. It must come before the Dict is copied.
func (d *Dict) Deprecate(key Value, notice string) {
	mustBeThawed(d.frozen)
	if d.notices == nil {
		d.notices = map[Value]string{}
	}
	d.notices[HashKey(key)] = notice
}

// HasDeprecated reports whether any key is deprecated, which is rare.
func (d *Dict) HasDeprecated() bool { return d != nil && d.notices != nil }

// Deprecation is the notice for a key, or "".
func (d *Dict) Deprecation(key Value) string {
	if !Hashable(key) {
		return ""
	}
	return d.notices[HashKey(key)]
}
