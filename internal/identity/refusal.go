package identity

import (
	"errors"
	"fmt"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Reason is why an identity was refused. Callers test it, never the text.
type Reason string

// The reasons.
const (
	NoCertificate Reason = "no-certificate"
	Untrusted     Reason = "untrusted"
	Expired       Reason = "expired"
	NotYetValid   Reason = "not-yet-valid"
	Revoked       Reason = "revoked"
	WrongRole     Reason = "wrong-role"
	WrongName     Reason = "wrong-name"
	OutsideLimits Reason = "outside-limits"
	NoTunnels     Reason = "no-tunnels"
)

// Refusal is one end's rejection of the other's identity. Trying again can't help.
type Refusal struct {
	Reason Reason `json:"reason"`
	Text   string `json:"text"`
	Hint   string `json:"hint,omitempty"` // What to do next.
}

func refuse(reason Reason, hint, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Text: fmt.Sprintf(format, args...), Hint: hint}
}

func (r *Refusal) Error() string { return r.Text }

// Denied reports whether the identity is sound, and only lacks permission.
func (r *Refusal) Denied() bool { return r.Reason == OutsideLimits || r.Reason == NoTunnels }

// Temporary tells gRPC not to expect better from another attempt.
func (*Refusal) Temporary() bool { return false }

const errorDomain = "identity.drover"

// GRPCStatus lets a handler return a Refusal as it is.
func (r *Refusal) GRPCStatus() *status.Status {
	plain := status.New(codes.Unauthenticated, r.Text)
	detailed, err := plain.WithDetails(&errdetails.ErrorInfo{
		Domain: errorDomain, Reason: string(r.Reason), Metadata: map[string]string{"hint": r.Hint},
	})
	if err != nil {
		return plain
	}
	return detailed
}

// RefusalFrom finds the Refusal in the error of a handshake or a call, or returns nil.
func RefusalFrom(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	st := status.Convert(err)
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == errorDomain {
			return &Refusal{Reason: Reason(info.GetReason()), Text: st.Message(), Hint: info.GetMetadata()["hint"]}
		}
	}
	return nil
}
