package value

// Deprecate has templates give a notice when they read a key. It must come before the Dict is copied.
// The notice is as a result's deprecations list it: msg, collection_name, and a version or a date.
func (d *Dict) Deprecate(key Value, notice *Dict) {
	mustBeThawed(d.frozen)
	if d.notices == nil {
		d.notices = map[Value]*Dict{}
	}
	d.notices[HashKey(key)] = Freeze(notice)
}

// HasDeprecated reports whether any key is deprecated, which is rare.
func (d *Dict) HasDeprecated() bool { return d != nil && d.notices != nil }

// Deprecation is the notice for a key, or nil.
func (d *Dict) Deprecation(key Value) *Dict {
	if !Hashable(key) {
		return nil
	}
	return d.notices[HashKey(key)]
}
