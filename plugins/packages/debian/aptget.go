package debian

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

const (
	listsDir     = "/var/lib/apt/lists"
	archivesLock = "/var/cache/apt/archives/lock"
	policyPath   = "/usr/sbin/policy-rc.d"

	defaultLockTimeout = 60
)

func aptEnv() []string { return tool.Env("DEBIAN_FRONTEND=noninteractive", "DEBIAN_PRIORITY=critical") }

func dpkgLocks() []string {
	return []string{dpkgDir + "/lock-frontend", dpkgDir + "/lock", archivesLock}
}

// awaitLocks waits here, where a cancel can end the wait, and not in a tool that must be left to finish.
func awaitLocks(ctx context.Context, t *sdk.Task, seconds int, paths ...string) error {
	deadline := time.Now().Add(time.Duration(seconds) * time.Second)
	for _, path := range paths {
		for pid, held := lockHolder(path); held; pid, held = lockHolder(path) {
			if time.Now().After(deadline) {
				return fmt.Errorf("Failed to lock apt for exclusive operation: process %d still holds %s after %d s; wait for it, or raise lock_timeout", pid, path, seconds) //nolint:staticcheck // Ansible's wording.
			}
			t.Progress(fmt.Sprintf("waiting for process %d to release %s", pid, path), 0, 1)
			if err := tool.Sleep(ctx, 100*time.Millisecond); err != nil {
				return err
			}
		}
	}
	return nil
}

func lockHolder(path string) (pid int32, held bool) {
	file, err := os.Open(path)
	if err != nil {
		return 0, false // The tool says why, if it matters.
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock)
	return lock.Pid, err == nil && lock.Type != unix.F_UNLCK
}

// listsTime is when apt's lists were last refreshed.
func listsTime() time.Time {
	for _, path := range []string{"/var/lib/apt/periodic/update-success-stamp", listsDir} {
		if info, err := os.Stat(path); err == nil {
			return info.ModTime()
		}
	}
	return time.Unix(0, 0)
}

func refreshLists(ctx context.Context, t *sdk.Task, retries spec.AptRetries, lockTimeout int) error {
	for attempt := 1; ; attempt++ {
		if err := awaitLocks(ctx, t, lockTimeout, listsDir+"/lock"); err != nil {
			return err
		}
		exit, err := t.Run(ctx, sdk.Command{Argv: []string{"apt-get", "update"}, Env: aptEnv(), Stdout: tool.Progress{Task: t}})
		// apt-get calls a source that it can't reach a warning, and exits with 0.
		if err != nil || exit.Code == 0 && !bytes.Contains(exit.Stderr, []byte("Failed to fetch")) {
			return err
		}
		cause := strings.TrimSpace(string(exit.Stderr))
		if lasting := strings.Contains(cause, "Permission denied") || strings.Contains(cause, "list of sources could not be read"); lasting || attempt >= retries.Retries {
			return sdk.Fail(fmt.Sprintf("Failed to update apt cache after %d retries: %s", attempt, cause))
		}
		delay := time.Duration(min(1<<min(attempt-1, 20), retries.MaxDelay)) * time.Second
		t.Warn("apt-get update failed on try %d, and is tried again after %v: %s", attempt, delay, cause)
		if err := tool.Sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// withPolicy makes policy-rc.d answer code for as long as run takes.
func withPolicy(code int, run func() error) error {
	const saved, mark = policyPath + ".drover-saved", "#!/bin/sh\n# Drover removes this when apt has finished.\n"
	// One of ours was left by a run that was killed, and the host's own is already saved.
	if old, _ := os.ReadFile(policyPath); !bytes.HasPrefix(old, []byte(mark)) {
		if err := os.Rename(policyPath, saved); err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("policy_rc_d: %w", err)
		}
	}
	err := safefile.Write(policyPath, fmt.Appendf(nil, "%sexit %d\n", mark, code), 0o755)
	if err == nil {
		err = run()
	}
	undone := os.Rename(saved, policyPath)
	if errors.Is(undone, os.ErrNotExist) {
		undone = os.RemoveAll(policyPath)
	}
	return errors.Join(err, undone)
}

// summarise returns apt-get's account of what it does, up to the line of totals, and whether that is anything.
func summarise(output string) (account string, changes bool) {
	for line := range strings.Lines(output) {
		account += line
		switch {
		case strings.HasPrefix(line, "Reading state information"), strings.HasPrefix(line, "Building dependency tree"):
			account = ""
		case strings.Contains(line, " upgraded, ") && strings.Contains(line, " newly installed, "):
			idle := strings.HasPrefix(line, "0 upgraded, 0 newly installed, 0 to remove")
			return strings.TrimSpace(account), !idle || strings.Contains(output, " not fully installed or removed")
		}
	}
	// autoclean has no totals. Nor has an apt-get that is set up to be quiet, which then shows only dpkg's work.
	return strings.TrimSpace(account), slices.ContainsFunc([]string{"\nDel ", "\nInst ", "\nRemv ", "\nPurg ", "\nSetting up ", "\nRemoving ", "\nPurging "},
		func(sign string) bool { return strings.Contains("\n"+output, sign) })
}
