package wire

// How an agent and a plugin process recognise each other.
const (
	PluginProtocol  = 1
	PluginCookieKey = "DROVER_PLUGIN"
	PluginCookie    = "module"
	// PluginLifeline is a descriptor that a plugin inherits, and that reaches its end when the agent is gone.
	PluginLifeline = 3
	// PluginWindow is how much may be in flight between an agent and a plugin.
	PluginWindow = 2 << 20
)
