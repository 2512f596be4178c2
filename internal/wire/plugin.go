package wire

// How an agent and a plugin process recognise each other.
const (
	PluginProtocol  = 1
	PluginCookieKey = "DROVER_PLUGIN"
	PluginCookie    = "module"
	// PluginCacheKey is the variable that names the cache folder, for a plugin that runs as the agent's own user.
	PluginCacheKey = "DROVER_PLUGIN_CACHE"
	// PluginUlimitKey is the variable with shell commands that limit a task's programs, for limits that the plugin could not live under.
	PluginUlimitKey = "DROVER_PLUGIN_ULIMIT"
	// PluginLifeline is a descriptor that a plugin inherits, and that reaches its end when the agent is gone.
	PluginLifeline = 3
	// PluginWindow is how much may be in flight between an agent and a plugin.
	PluginWindow = 2 << 20
)
