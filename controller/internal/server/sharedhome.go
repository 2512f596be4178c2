package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/sys/safefile"
)

const (
	sharedVersion = 1
	// agreedFile holds the hosts as they were after the last Share, which tells a change here from one elsewhere.
	agreedFile = "shared-hosts.json"
)

// shared is what replicas keep alike. A host that has been forgotten stays as a zero Host.
type shared struct {
	Version int                  `json:"version"`
	CA      json.RawMessage      `json:"ca,omitempty"`
	Hosts   map[string]home.Host `json:"hosts"`
}

// sharedHome keeps a replica's home like the others', so that a certificate, a revocation,
// a rotation or a host that is made on any of them holds on all.
type sharedHome struct {
	Store *store.Store
	CA    *ca.Authority
	// Dir is DROVER_HOME, and StateDir the server's own folder in it.
	Dir, StateDir string
	// Key is the store's. Join replaces it if the database has another.
	Key []byte

	mu sync.Mutex
	// How things stood when they were last known to agree.
	version int64
	stamp   string
	hosts   []home.Host
}

// Join comes before any other use of the store. The first replica gives the database
// its CAs and its key. The others must have the same CAs, which unwrap that key.
func (h *sharedHome) Join(ctx context.Context) error {
	err := h.Share(ctx)
	if !errors.Is(err, store.ErrOtherKey) {
		return err
	}
	fleet, err := h.Store.Fleet(ctx)
	if !errors.Is(err, store.ErrOtherKey) {
		return err
	}
	if h.Key, err = h.CA.Unwrap(fleet.WrappedKey); err != nil {
		return explainOtherFleet(err)
	}
	if err := h.Store.SetKey(h.Key); err != nil {
		return err
	}
	return h.Share(ctx)
}

func explainOtherFleet(err error) error {
	if errors.Is(err, ca.ErrOtherFleet) {
		return errors.New("the database belongs to servers with other CAs than this one's; replace DROVER_HOME with a copy of one of theirs, or use another database")
	}
	return err
}

// Share exchanges news with the database. With none on either side, it costs one small query.
func (h *sharedHome) Share(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	version, err := h.Store.FleetVersion(ctx)
	if err := errors.Join(err, h.CA.Refresh()); err != nil {
		return err
	}
	known, err := home.Open(h.Dir)
	if err != nil {
		return err
	}
	stamp := h.CA.Stamp()
	if version == h.version && stamp == h.stamp && slices.Equal(known.Hosts(), h.hosts) {
		return nil
	}
	for err = store.ErrStale; errors.Is(err, store.ErrStale); {
		err = h.merge(ctx)
	}
	if err == nil {
		h.version, h.stamp, h.hosts = version, stamp, known.Hosts()
	}
	return explainOtherFleet(err)
}

func (h *sharedHome) merge(ctx context.Context) error {
	unlock, err := safefile.Lock(h.StateDir) // Replicas on one machine may have one home.
	if err != nil {
		return err
	}
	defer unlock()
	fleet, err := h.Store.Fleet(ctx)
	if err != nil {
		return err
	}
	all, err := parseShared(fleet.Data)
	if err != nil {
		return err
	}
	if all.CA, err = h.CA.Merge(all.CA); err != nil {
		return err
	}
	known, err := home.Open(h.Dir)
	if err != nil {
		return err
	}
	if err := h.addHosts(known, all.Hosts); err != nil {
		return err
	}
	if err := h.save(ctx, fleet, all); err != nil {
		return err
	}
	return h.takeHosts(known, all.Hosts)
}

func parseShared(data []byte) (shared, error) {
	all := shared{Version: sharedVersion, Hosts: map[string]home.Host{}}
	if data == nil {
		return all, nil
	}
	err := json.Unmarshal(data, &all)
	if err == nil && all.Version != sharedVersion {
		err = fmt.Errorf("the replicas share format version %d, and this drover reads version %d; upgrade drover", all.Version, sharedVersion)
	}
	return all, err
}

func (h *sharedHome) save(ctx context.Context, fleet store.Fleet, all shared) error {
	data, err := json.Marshal(all)
	if err != nil || bytes.Equal(data, fleet.Data) {
		return err
	}
	wrapped, err := h.CA.Wrap(h.Key)
	if err != nil {
		return err
	}
	return h.Store.SaveFleet(ctx, store.Fleet{Version: fleet.Version, WrappedKey: wrapped, Data: data})
}

// addHosts puts in all what has changed in this home. A home that has never shared changes no host that all has.
func (h *sharedHome) addHosts(known *home.Home, all map[string]home.Host) error {
	path := filepath.Join(h.StateDir, agreedFile)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	agreed, err := parseShared(text)
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	for _, host := range known.Hosts() {
		if _, have := all[host.Name]; !have || text != nil && host != agreed.Hosts[host.Name] {
			all[host.Name] = host
		}
	}
	for name, host := range agreed.Hosts {
		if _, kept := known.Host(name); !kept && all[name] == host {
			all[name] = home.Host{}
		}
	}
	return nil
}

func (h *sharedHome) takeHosts(known *home.Home, all map[string]home.Host) (err error) {
	var changed []home.Host
	var gone []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		switch mine, have := known.Host(name); {
		case all[name].Name == "" && have:
			gone = append(gone, name)
		case all[name].Name != "" && all[name] != mine:
			changed = append(changed, all[name])
		}
	}
	if len(changed) > 0 {
		err = known.Remember(changed...)
	}
	if len(gone) > 0 {
		err = errors.Join(err, known.Forget(gone...))
	}
	if err != nil {
		return err
	}
	text, err := json.Marshal(shared{Version: sharedVersion, Hosts: all})
	if err != nil {
		return err
	}
	return safefile.Write(filepath.Join(h.StateDir, agreedFile), text, 0o600)
}
