package firewall

import "errors"

// OpenKernel fails, since only Linux's rules can be guarded.
func OpenKernel() (Rules, error) { return nil, errors.ErrUnsupported }
