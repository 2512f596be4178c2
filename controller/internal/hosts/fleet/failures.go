package fleet

import (
	"errors"
	"fmt"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	lostHint    = "it may have run, in whole or in part, and was not run again; check the host before you repeat it"
	upgradeHint = "use the same release on both; `drover hosts upgrade` upgrades agents"
)

func failed(format string, args ...any) *remote.Error {
	return &remote.Error{Class: remote.Failed, Err: fmt.Errorf(format, args...)}
}

func lost(why error) *remote.Error {
	return &remote.Error{Class: remote.Lost, Err: fmt.Errorf("outcome unknown: %w", why), Hint: lostHint}
}

// errBusy marks a refusal after which a start may safely be sent again.
var errBusy = errors.New("busy")

func refusalFailure(refusal *agentv1.Refusal) *remote.Error {
	text := dial.Shorten(string(refusal.GetMessage()))
	switch refusal.GetReason() {
	case agentv1.Reason_REASON_BUSY:
		return dial.Transient(errBusy, "", "%s", text)
	case agentv1.Reason_REASON_DENIED:
		return &remote.Error{Class: remote.Denied, Err: errors.New(text)}
	case agentv1.Reason_REASON_PROTOCOL:
		return &remote.Error{Class: remote.Denied, Err: errors.New(text), Hint: upgradeHint}
	case agentv1.Reason_REASON_LOST:
		return lost(errors.New(text))
	default:
		return failed("the agent refused the task: %s", text)
	}
}
