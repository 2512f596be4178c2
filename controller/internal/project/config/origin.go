package config

// Origin says where a setting came from, in Ansible's words: "default", "env: NAME", or the file.
func (c *Config) Origin(name string) string {
	from, set := c.origins[name]
	switch {
	case !set:
		return "default"
	case from.pos.File == "":
		return "env: " + from.key
	}
	return from.pos.File
}
