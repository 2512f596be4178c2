package daemon

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/agent/internal/dialout"
	"github.com/drover-project/drover/agent/internal/relay"
	"github.com/drover-project/drover/internal/pin"
	"github.com/drover-project/drover/internal/sys/safefile"
)

const (
	// reachFile is beside the credentials, so that a new agent.yml can't shut a host out by leaving a setting out.
	reachFile        = "reach.json"
	reachFileVersion = 1
)

// reachRecord is what enrolment was told of how this host is reached, and whom it relays to.
type reachRecord struct {
	Version   int      `json:"version"`
	DialOutTo string   `json:"dial_out_to,omitempty"`
	Proxy     string   `json:"proxy,omitempty"` // A service doesn't inherit the HTTPS_PROXY that join had.
	RelayTo   []string `json:"relay_to,omitempty"`
}

// readReach fills in the settings that neither the file nor a flag gives.
func (c *config) readReach() error {
	path := filepath.Join(c.IdentityDir, reachFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if json.Unmarshal(text, &c.recorded) != nil || c.recorded.Version != reachFileVersion {
		return fmt.Errorf("%s is damaged, or was written by a newer agent; remove it, and set dial_out_to or relay_to", path)
	}
	c.DialOutTo = cmp.Or(c.DialOutTo, c.recorded.DialOutTo)
	if c.RelayTo == nil {
		c.RelayTo = c.recorded.RelayTo
	}
	return nil
}

// recordReach keeps the flags that enrolment was given, over what an earlier one recorded.
func (c *config) recordReach(flags *pflag.FlagSet) error {
	record := c.recorded
	record.Version = reachFileVersion
	if flags.Changed("relay-to") {
		record.RelayTo = c.RelayTo
	}
	if flags.Changed("dial-out-to") {
		record.DialOutTo = c.DialOutTo
	}
	path := filepath.Join(c.IdentityDir, reachFile)
	if record.DialOutTo == "" && len(record.RelayTo) == 0 {
		return os.RemoveAll(path)
	}
	if record.DialOutTo != "" {
		_, proxy, err := c.server()
		if err != nil {
			return err
		}
		if proxy != nil {
			record.Proxy = proxy.String()
		}
	}
	text, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return safefile.Write(path, append(text, '\n'), 0o600)
}

// server gives the address that the agent dials, and its proxy if it has one.
func (c *config) server() (address string, proxy *url.URL, err error) {
	address, err = pin.Address(c.DialOutTo)
	if err != nil {
		return "", nil, fmt.Errorf("dial_out_to: %w", err)
	}
	if c.recorded.Proxy == "" || cmp.Or(os.Getenv("HTTPS_PROXY"), os.Getenv("https_proxy")) != "" {
		proxy, err = pin.Proxy(address)
	} else {
		proxy, err = url.Parse(c.recorded.Proxy)
	}
	return address, proxy, err
}

// port is the one that the agent listens on. validate has seen it.
func (c *config) port() uint16 {
	_, port, _ := net.SplitHostPort(c.Listen)
	number, _ := strconv.ParseUint(port, 10, 16)
	return uint16(number)
}

// listenAddress is empty for an agent that opens no port.
func (c *config) listenAddress() string {
	if c.DialOutTo != "" {
		return ""
	}
	return c.Listen
}

func (c *config) validateReach() error {
	if c.DialOutTo != "" {
		if _, _, err := c.server(); err != nil {
			return err
		}
	}
	_, err := relay.ParseNetworks(c.RelayTo, c.port())
	return err
}

// allowRelaying applies relay_to. A lab's agents have ports at random, and by default relay to each other.
func (h *host) allowRelaying(c *config) {
	entries := c.RelayTo
	if h.inLab && entries == nil {
		entries = []string{"127.0.0.1:1-65535"}
	}
	networks, _ := relay.ParseNetworks(entries, c.port()) // validate has seen them.
	h.relay.Allow(networks)
}

// listeners gives the port that the worker has inherited, if any, and the tunnel if the agent dials out.
func (h *host) listeners(port net.Listener) []net.Listener {
	var listeners []net.Listener
	if port != nil {
		listeners = append(listeners, port)
	}
	if h.dialOut.Server != "" {
		listeners = append(listeners, dialout.Listen(h.dialOut))
	}
	return listeners
}

func (h *host) prepareDialOut(c *config) error {
	if c.DialOutTo == "" {
		return nil
	}
	address, proxy, err := c.server()
	h.dialOut = dialout.Options{Server: address, Proxy: proxy, Identity: h.identity, Log: h.log}
	return err
}

// listFlag is a flag that may be repeated, or hold several values with commas between them.
type listFlag struct {
	values *[]string
	given  bool
}

func (f *listFlag) Type() string   { return "list" }
func (f *listFlag) String() string { return strings.Join(*f.values, ",") }

func (f *listFlag) Set(text string) error {
	if !f.given {
		*f.values = []string{} // Flags take the place of the file's list.
		f.given = true
	}
	if text != "" {
		*f.values = append(*f.values, strings.Split(text, ",")...)
	}
	return nil
}
