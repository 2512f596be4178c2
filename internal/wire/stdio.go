package wire

// A guest is an agent that was copied into a container or a chroot for one connection.
const (
	// GuestMode is its first argument. The default user follows, and then perhaps GuestLentProc.
	GuestMode = "__guest-agent"
	// GuestLentProc says that descriptor 3 is the /proc of the machine around a chroot.
	GuestLentProc = "lent-proc"
	// GuestPrefix starts the name of its file.
	GuestPrefix = ".drover-agent-"
)

// An agent that speaks over standard input and output says these on standard error, each as a line.
const (
	StdioReady   = "[drover] ready"
	StdioLingers = "[drover] background jobs go on"
)
