package trust

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	maxProgramSize = 512 << 20
	minTrial       = time.Second
	maxTrial       = time.Hour
)

// Supervisor is the parent process, which outlives a bad upgrade and undoes it.
type Supervisor interface {
	// Try starts the staged program in this one's place.
	Try(confirmWithin time.Duration) error
	// Confirm installs the program that is on trial.
	Confirm() error
}

var ownDigest = sync.OnceValues(func() ([]byte, error) {
	f, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return hash.Sum(nil), err
})

// Upgrade stages a program and has it tried. The installed program stays as it is
// until the new one is confirmed, so even a power cut ends in a working agent.
func (s *Service) Upgrade(stream agentv1.TrustService_UpgradeServer) error {
	if err := s.conclude(stream.Context(), "upgrade", s.upgrade(stream)); err != nil {
		return err
	}
	return stream.SendAndClose(&agentv1.UpgradeResponse{})
}

func (s *Service) upgrade(stream agentv1.TrustService_UpgradeServer) error {
	if s.Supervisor == nil {
		return errors.New("only an agent that `drover-agent serve` started can be upgraded, and a lab's are part of drover itself")
	}
	if err := s.Identity.CheckSelf(); err != nil {
		return err
	}
	if s.OnTrial.Load() || !s.upgrading.TryLock() {
		return errors.New("another upgrade is under way; wait until it is confirmed or rolled back")
	}
	first, err := stream.Recv()
	if err == nil {
		err = s.stageAndTry(first, stream)
	}
	if err != nil { // After a success this process is draining, and must stage nothing more.
		s.upgrading.Unlock()
	}
	return err
}

func (s *Service) stageAndTry(first *agentv1.UpgradeRequest, stream agentv1.TrustService_UpgradeServer) error {
	within := time.Duration(first.GetConfirmWithinMs()) * time.Millisecond
	if within < minTrial || within > maxTrial {
		return fmt.Errorf("the time to confirm must be from %v to %v", minTrial, maxTrial)
	}
	if first.GetSize() <= 0 || first.GetSize() > maxProgramSize {
		return fmt.Errorf("a program must have 1 byte to %d MiB", maxProgramSize>>20)
	}
	if err := os.Remove(s.Staging); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(s.Staging, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return fmt.Errorf("stage the new program: %w", err)
	}
	err = errors.Join(receive(f, first, stream), f.Chmod(0o755), f.Sync(), f.Close())
	if err == nil {
		err = s.Supervisor.Try(within)
	}
	if err != nil {
		_ = os.Remove(s.Staging)
	}
	return err
}

func receive(w io.Writer, first *agentv1.UpgradeRequest, stream agentv1.TrustService_UpgradeServer) error {
	hash := sha256.New()
	w = io.MultiWriter(w, hash)
	left := first.GetSize()
	for part := first; ; {
		if left -= int64(len(part.GetChunk())); left < 0 {
			return errors.New("the program is longer than was announced")
		}
		_, err := w.Write(part.GetChunk())
		if err == nil {
			part, err = stream.Recv()
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	if got := hash.Sum(nil); !bytes.Equal(got, first.GetSha256()) {
		return fmt.Errorf("the program arrived with the SHA-256 %x, not %x", got, first.GetSha256())
	}
	return nil
}

// ConfirmUpgrade ends the trial. It may be repeated.
func (s *Service) ConfirmUpgrade(ctx context.Context, req *agentv1.ConfirmUpgradeRequest) (*agentv1.ConfirmUpgradeResponse, error) {
	return &agentv1.ConfirmUpgradeResponse{}, s.conclude(ctx, "confirm-upgrade", s.confirm(req.GetSha256()))
}

func (s *Service) confirm(digest []byte) error {
	own, err := ownDigest()
	if err != nil {
		return err
	}
	if !bytes.Equal(own, digest) {
		return fmt.Errorf("the running program has the SHA-256 %x, not %x", own, digest)
	}
	if !s.OnTrial.Load() {
		return nil
	}
	if err := s.Supervisor.Confirm(); err != nil {
		return err
	}
	s.OnTrial.Store(false)
	return nil
}
