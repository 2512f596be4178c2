package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// holderPart numbers the one part that the database has of a file on a replica's disk. It holds that replica's addresses.
const holderPart = -1

// ErrHolderAway says that a file may still be had later.
var ErrHolderAway = errors.New("the job's large files are on the replica that ran it, which can't be reached; start that, or check its peer_address")

// Peers is the way between replicas, which share no disk.
type Peers interface {
	// Addresses are where the others may reach this replica.
	Addresses() []string
	// OpenFetchedAt is Store.OpenFetched on the replica at an address.
	OpenFetchedAt(ctx context.Context, address, name string) (io.ReadCloser, error)
}

// KeepFetchedIn has a replica keep large fetched files under stateDir, as a lone server does.
func (s *Store) KeepFetchedIn(stateDir string, peers Peers) {
	s.fetchedDir = filepath.Join(stateDir, fetchedFolder)
	s.peers = peers
}

// openAtHolder gives ErrNotFound for a file that no other replica holds.
func (s *Store) openAtHolder(ctx context.Context, blobID, name string) (io.ReadCloser, error) {
	if s.peers == nil {
		return nil, ErrNotFound
	}
	var sealed []byte
	err := s.read(ctx).one([]any{&sealed}, `SELECT data FROM blob_parts WHERE blob_id = $1 AND number = $2`, blobID, holderPart)
	if err != nil {
		return nil, err
	}
	addresses, err := s.unseal(sealed, partPlace(blobID, holderPart))
	if err != nil {
		return nil, err
	}
	var failures []string
	for address := range strings.FieldsSeq(string(addresses)) {
		file, err := s.peers.OpenFetchedAt(ctx, address, name)
		if err == nil {
			return file, nil
		}
		failures = append(failures, address+": "+err.Error())
	}
	return nil, fmt.Errorf("%w (%s)", ErrHolderAway, strings.Join(failures, "; "))
}

// SweepFetched removes the files of the jobs that another replica has pruned.
func (s *Store) SweepFetched(ctx context.Context, retention time.Duration) error {
	entries, _ := os.ReadDir(s.fetchedDir) // There is no such folder before the first file.
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < retention {
			continue
		}
		_, err := s.Job(ctx, entry.Name())
		if errors.Is(err, ErrNotFound) {
			err = s.removeFetched(entry.Name())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
