package remote

// AllowLockoutVariable says that a play means to shut the controller out of a host.
const AllowLockoutVariable = "drover_allow_lockout"

// Lockout is a host whose new firewall rules let no new connection in.
type Lockout struct {
	// Origin is that of the first call after which the host could not be reached.
	Origin any
	// Err reads as what that call did, and says what became of the rules.
	Err *Error
}
