// Package remote is the engine's view of a host: one call in, one reply out.
// It knows nothing of dialling, so the engine can be tested without a network.
package remote

import (
	"context"
	"io"
	"time"

	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// Connection is a kind of way to an agent.
type Connection string

// The connections.
const (
	Agent Connection = ""      // An enrolled agent, over the network.
	Local Connection = "local" // The controller's own machine.
)

// Target says how to reach the agent behind an inventory name.
type Target struct {
	Name string // The inventory name, for messages.
	// Address, Port and AgentName come from ansible_host, drover_port and
	// drover_agent_name. A zero value means the default.
	Address   string
	Port      int
	AgentName string
	// Alias is ansible_host if the user wrote it out, and never a rendered value.
	// Without an AgentName, the agent must be called Name or Alias.
	Alias string
	// Via is the relay that drover_via or an SSH proxy names. Direct says that drover_via is set to none.
	Via    *Target
	Direct bool
	// SSHProxy names the ProxyJump or ProxyCommand that is set. Via then comes from it, and counts only if it is enrolled.
	SSHProxy string
	// Connection chooses the transport.
	Connection Connection
	// Container is set if the connection enters a container or a chroot.
	Container *Container
	// SudoUser, if set, is the user that sudo starts a local task as.
	SudoUser, SudoPassword string
	// SSHAgent, if set, is ssh's ForwardAgent: "yes", the path of the agent's socket, or $VARIABLE.
	SSHAgent string
	// ForJobs says that the call starts a background job, or asks after one.
	ForJobs bool
	// Retries of a transient failure; negative means the default.
	Retries int
	// ConnectTimeout bounds one attempt to connect; zero means the default.
	ConnectTimeout time.Duration
}

// IsLocal reports whether the target is the controller's own machine.
func (t Target) IsLocal() bool { return t.Connection == Local }

// Fleet runs calls on hosts. It is safe for concurrent use.
type Fleet interface {
	// Run runs the call at most once. A module that fails is a Reply; an error
	// is an *Error, or the context's once the remote work has been stopped.
	Run(ctx context.Context, target Target, call *Call) (*Reply, error)
	// AwaitRoom waits while calls are queuing for their turn to connect, so that a further one would only join them.
	AwaitRoom(ctx context.Context)
	// Reset drops the connection to target, so that the next call dials again.
	Reset(target Target)
	// Settle proves that each host whose firewall has changed can still be reached, or has
	// it put its rules back. It returns the latter. Call it while no call runs.
	Settle() []Lockout
}

// Call is one attempt of one module.
type Call struct {
	Module string
	Args   []byte // Ordered JSON.
	// More runs the module again for each item, in order. The result then holds them all under "results".
	More []Item
	// Interrupted, if set, hears of a call that may have started but whose module did not return. It gets
	// as much of the result as had arrived. With More, that is `{"results":[` and the items that are done,
	// and it is closed only if no other item has run.
	Interrupted func(received []byte)

	User  string   // Empty means the agent's default user.
	Env   []string // KEY=VALUE, added to the user's own environment.
	Check bool
	Diff  bool
	NoLog bool
	// Copy says that the call is a step of drover cp. It has that action's rights, and ends with its connection.
	Copy bool
	// OutputUnused says that only people read the output, so its end is enough if it is huge.
	OutputUnused bool
	// Timeout ends the task's process tree; zero means none.
	Timeout time.Duration
	// Async, if set, starts the task as a background job with this time limit.
	// The reply then holds its ansible_job_id.
	Async time.Duration
	// AsyncDir, if set, is where the job's user gets a file with the job's state, or where async_status expects it.
	AsyncDir string
	// Become says how User is reached from a login. The zero value logs in as User.
	Become Become
	// OpenFiles, if set, is the soft limit on open files.
	OpenFiles int
	// Watch, if set, holds the module to a plan, and asks for its findings.
	Watch *modulev1.Watch

	// Origin, if set, has the host's firewall guarded, and comes back in a Lockout that this call began.
	Origin any
	// BeforeReboot makes the call fail if the host's firewall has been left shut, which a reboot would make last.
	BeforeReboot bool

	// After, if set, is the ID of a call that must succeed on the host first. Otherwise the error is ErrNotRun.
	After []byte
	// Look, with After, stops the module before its first change. The reply counts only if it is Untouched.
	Look bool
	// OnSent, if set, hears when the call first goes out. It must not block.
	OnSent func(Sent)

	// Sources is content that the module may pull, by index.
	Sources []Source
	// Data receives what the module writes to its data stream.
	Data io.Writer
	// Watcher, if set, hears of the call as it runs.
	Watcher Watcher
	// OnDefaultUser, if set, hears the agent's default user when the call is a connection's first. An older agent gives "".
	OnDefaultUser func(name string)
}

// Sent is a call on its way.
type Sent struct {
	ID []byte
	// RoundTrip is the shortest exchange with the host so far. It is zero if the host is on no network.
	RoundTrip time.Duration
	// IsSlow makes sure that it is the link which takes as long as limit, and no busy machine. It may wait that long.
	IsSlow func(limit time.Duration) bool
}

// Become is a change of user after a login.
type Become struct {
	Set     bool
	From    string // Who logs in; empty means the agent's default user.
	Su      bool   // Change user as su does, and not as sudo does.
	KeepEnv bool   // Keep the login's environment, as sudo -E does.
	GoHome  bool   // Start in the new user's home, as sudo -i and su - do.
	Dir     string // If set, where to start, even without Set.
}

// Item takes the place of a call's arguments and sources. Its sources are all inline.
type Item struct {
	Args    []byte
	Sources []Source
}

// Source is content on the controller. A small one has Inline, and travels with the call.
type Source struct {
	Size   int64
	Inline []byte
	Open   func() (io.ReadSeekCloser, error)
}

// Watcher hears of a running call. It must not keep the bytes that it is given.
type Watcher interface {
	Output(stderr bool, data []byte)
	Progress(label string, done, total int64)
	Retry(attempt int, wait time.Duration, cause *Error)
	Warn(text string)
}

// Reply is a module's outcome.
type Reply struct {
	// Result is an ordered JSON object in Ansible's shape: changed, failed, msg, diff, ...
	Result []byte
	// HasOutput says that Stdout and Stderr belong in the result, as for shell.
	HasOutput      bool
	Stdout, Stderr []byte
	// User is who the task ran as.
	User string
	// Trace is the stack of a crashed plugin, shown only at high verbosity.
	Trace string
	// Untouched says that the module never came to a change, if it is one that looks first.
	Untouched bool
	// Findings answers a Watch. It is nil from a plugin that is too old to know of plans.
	Findings *modulev1.Findings
}
