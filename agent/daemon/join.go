package daemon

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pin"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func joinCommand(s *settings) *cobra.Command {
	var server string
	var replace, dialOut bool
	var patience time.Duration
	cmd := &cobra.Command{
		Use:   "join --server ADDRESS TOKEN|-",
		Short: "Enrol this host with a token from `drover token`",
		Long: `Make this host's key, and have a server certify it. The token says which CA the
server must have, and goes to no other. With - it is read from standard input.`,
		Example: "  drover-agent join --server drover.example.com - < token.txt\n  drover-agent join --server drover.example.com --dial-out TOKEN",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := s.load()
			if err != nil {
				return err
			}
			if old, err := identity.Open(c.IdentityDir); err == nil && !replace {
				return fmt.Errorf("this host is enrolled as %s already; give --replace to join afresh", old.Self().Name)
			}
			if _, err := c.userToEnroll(); err != nil { // Before the token is spent.
				return err
			}
			if err := c.chooseWay(server, dialOut, s.flags); err != nil {
				return err
			}
			req, err := joinRequest(c, args[0])
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), patience)
			defer cancel()
			bundle, err := join(ctx, server, req)
			if err != nil {
				return err
			}
			if err := c.enroll(bundle, replace, s.flags); err != nil || s.flags.Changed("identity-dir") || s.flags.Changed("config") {
				return err
			}
			return restartUnit()
		},
	}
	cmd.Flags().StringVar(&server, "server", "", "the server's `address`")
	cmd.Flags().BoolVar(&replace, "replace", false, "replace the credentials that this host has")
	cmd.Flags().BoolVar(&dialOut, "dial-out", false, "open no port, and hold a tunnel to the server, through HTTPS_PROXY if that is set")
	cmd.Flags().DurationVar(&patience, "timeout", 30*time.Second, "how long to go on trying a server that does not answer")
	_ = cmd.MarkFlagRequired("server")
	return cmd
}

// chooseWay sets whether the host dials out, whatever an earlier enrolment recorded.
func (c *config) chooseWay(server string, dialOut bool, flags *pflag.FlagSet) error {
	if c.DialOutTo == c.recorded.DialOutTo && !flags.Changed("dial-out-to") {
		c.DialOutTo = ""
	}
	c.recorded.DialOutTo = ""
	c.recorded.Proxy = ""
	if dialOut && c.DialOutTo == "" {
		c.DialOutTo = server
		c.recorded.DialOutTo = server
	}
	return c.validateReach()
}

// restartUnit starts the packaged agent, which has been waiting for its credentials.
func restartUnit() error {
	const unit = "drover-agent.service"
	if _, err := os.Stat("/run/systemd/system"); err != nil || exec.Command("systemctl", "is-enabled", "--quiet", unit).Run() != nil {
		return nil
	}
	if said, err := exec.Command("systemctl", "restart", unit).CombinedOutput(); err != nil {
		return fmt.Errorf("the host has joined, but its agent did not start: %s", said)
	}
	_, err := fmt.Println("Restarted", unit+".")
	return err
}

func joinRequest(c *config, token string) (*controllerv1.JoinRequest, error) {
	if token == "-" {
		text, err := io.ReadAll(io.LimitReader(os.Stdin, 4096))
		if err != nil {
			return nil, err
		}
		token = string(charset.UTF8(text))
	}
	req := &controllerv1.JoinRequest{Token: strings.TrimSpace(token), Port: uint32(c.port()), DialsOutTo: c.DialOutTo}
	if _, err := pin.OfToken(req.GetToken()); err != nil {
		return nil, err
	}
	key, err := joiningKey(c.IdentityDir)
	if err == nil {
		req.CertificateRequest, err = identity.NewRequest(key)
	}
	return req, err
}

// joiningKey is saved before it is used, and used again if it has no certificate yet:
// after a lost reply, the token works only for the key that spent it.
func joiningKey(dir string) (crypto.Signer, error) {
	keys, _ := identity.Keys(dir)
	old, err := identity.Load(dir)
	if n := len(keys); n > 0 && (err != nil || !identity.Owns(keys[n-1], old.Chain[0])) {
		return keys[n-1], nil
	}
	key, err := identity.NewKey()
	if err != nil {
		return nil, err
	}
	return key, identity.AddKey(dir, key)
}

func join(ctx context.Context, server string, req *controllerv1.JoinRequest) ([]byte, error) {
	address, err := pin.Address(server)
	if err != nil {
		return nil, err
	}
	// Without a tunnel, the server would take a proxy's address for the host's.
	var proxy *url.URL
	if req.GetDialsOutTo() != "" {
		proxy, err = pin.Proxy(address)
		if err != nil {
			return nil, err
		}
	}
	place := pin.Place(address, proxy)
	var cause string // Why the last try failed, if not only for want of time.
	for {
		bundle, err := joinOnce(ctx, address, proxy, req)
		if errors.Is(err, pin.ErrUntrusted) {
			return nil, fmt.Errorf("%s is not the server that made the token, so the token was not sent: %w", place, err)
		} else if code := status.Code(err); err == nil {
			return bundle, nil
		} else if code != codes.Unavailable && code != codes.ResourceExhausted && code != codes.DeadlineExceeded {
			return nil, errors.New(status.Convert(err).Message())
		}
		if ctx.Err() == nil || cause == "" {
			cause = status.Convert(err).Message()
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("the server at %s does not answer: %s; it is safe to run this again", place, cause)
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func joinOnce(ctx context.Context, address string, proxy *url.URL, req *controllerv1.JoinRequest) ([]byte, error) {
	ca, _ := pin.OfToken(req.GetToken())
	config, untrusted := pin.TLS(ca)
	dial := func(ctx context.Context, _ string) (net.Conn, error) { return pin.Dial(ctx, address, proxy) }
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithContextDialer(dial))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	joined, err := controllerv1.NewControllerServiceClient(conn).Join(ctx, req)
	if untrusted() != nil {
		return nil, untrusted()
	}
	return joined.GetBundle(), err
}
