package redhat

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
)

// exitLocked is dnf's status when another holds its lock.
const exitLocked = 200

func (d *dnf) options() []string {
	options := tool.Flags(map[string]bool{
		"--setopt=exit_on_lock=True":                                        true,
		"--setopt=clean_requirements_on_remove=" + fmt.Sprint(d.Autoremove): true,
		"--setopt=install_weak_deps=" + fmt.Sprint(d.InstallWeakDeps):       true,

		"--nogpgcheck":                    d.DisableGPGCheck,
		"--setopt=gpgcheck=True":          !d.DisableGPGCheck,
		"--setopt=localpkg_gpgcheck=True": !d.DisableGPGCheck,
		"--setopt=sslverify=False":        !d.SSLVerify,
		"--setopt=strict=False":           d.SkipBroken,
		"--allowerasing":                  d.AllowErasing,
		"--cacheonly":                     d.CacheOnly,
		"--best":                          d.Best != nil && *d.Best || d.NoBest != nil && !*d.NoBest,
		"--nobest":                        d.Best != nil && !*d.Best || d.NoBest != nil && *d.NoBest,

		"--config=" + d.ConfFile:                 d.ConfFile != "",
		"--installroot=" + d.InstallRoot:         d.InstallRoot != "/",
		"--releasever=" + d.ReleaseVer:           d.ReleaseVer != "",
		"--disableexcludes=" + d.DisableExcludes: d.DisableExcludes != "",
	})
	for _, list := range []struct {
		flag  string
		items []string
	}{ // What is enabled comes last, so that it wins over a pattern that disables it.
		{"--exclude=", d.Exclude}, {"--disableplugin=", d.DisablePlugin}, {"--enableplugin=", d.EnablePlugin},
		{"--disablerepo=", d.DisableRepo}, {"--enablerepo=", d.EnableRepo},
	} {
		for _, item := range splitNames(list.items) {
			options = append(options, list.flag+item)
		}
	}
	return options
}

// command runs dnf. It waits for the lock here, where a cancel can end the wait.
func (d *dnf) command(ctx context.Context, changes bool, verb string, args ...string) (exit sdk.Exit, err error) {
	answer := "--assumeno"
	if changes || verb == "makecache" {
		answer = "--assumeyes"
	}
	command := sdk.Command{Argv: slices.Concat([]string{"dnf", answer}, d.options(), []string{verb}, args), Env: tool.Env()}
	for deadline := time.Now().Add(time.Duration(d.LockTimeout) * time.Second); ; {
		if changes {
			exit, err = tool.TransactShowing(ctx, d.task, command, io.Discard) // See failure for why.
		} else {
			exit, err = d.task.Run(ctx, command)
		}
		switch {
		case err != nil || exit.Code == 0 || !changes && bytes.Contains(exit.Stderr, []byte("Operation aborted")):
			return exit, err
		case exit.Code != exitLocked || time.Now().After(deadline):
			return exit, failure(exit)
		}
		if err := tool.Sleep(ctx, time.Second); err != nil {
			return exit, err
		}
	}
}

func failure(exit sdk.Exit) error {
	var unknown []string
	for line := range strings.Lines(string(exit.Stdout)) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "No match for argument: "); ok {
			unknown = append(unknown, "No package "+name+" available.")
		}
	}
	if unknown != nil {
		return sdk.Fail("Failed to install some of the specified packages", "failures", unknown)
	}
	// What follows the repository's name is all its settings, passwords included.
	cause, _, _ := bytes.Cut(exit.Stderr, []byte("\nbandwidth: "))
	return sdk.Fail(fmt.Sprintf("dnf exited with status %d: %s", exit.Code, bytes.TrimSpace(cause)), "failures", []string{})
}

// step is one row of dnf's table of what it will do.
type step struct {
	action string // Installing, Upgrading, Downgrading or Removing.
	build
}

func (d *dnf) foresee(ctx context.Context, verb string, args ...string) ([]step, error) {
	exit, err := d.command(ctx, false, verb, args...)
	return parseSteps(string(exit.Stdout)), err
}

// parseSteps reads the table, in which a row is name, architecture, version, repository, size and unit, and may be wrapped.
func parseSteps(output string) (steps []step) {
	table, _, _ := strings.Cut(output, "\nTransaction Summary")
	var action string
	var row []string
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "replacing" {
			continue
		}
		if !strings.HasPrefix(line, " ") {
			action, row = strings.TrimSuffix(words[0], ":"), nil
			if !slices.Contains([]string{"Installing", "Upgrading", "Downgrading", "Removing"}, action) || strings.Contains(line, "Groups") || strings.Contains(line, "profiles") {
				action = ""
			}
		} else if row = append(row, words...); action != "" && len(row) >= 5 {
			b := build{name: row[0], arch: row[1], version: row[2]}
			if epoch, rest, ok := strings.Cut(b.version, ":"); ok {
				b.epoch, b.version = epoch, rest
			}
			b.version, b.release, _ = strings.Cut(b.version, "-")
			steps, row = append(steps, step{action, b}), nil
		}
	}
	return steps
}

// transact runs one verb, or in check mode foresees it, and notes what comes and goes.
func (d *dnf) transact(ctx context.Context, verb string, args ...string) error {
	before, err := d.db.builds(ctx, "--all")
	if err != nil {
		return err
	}
	args = append(tool.Flags(map[string]bool{"--downloadonly": d.DownloadOnly, "--downloaddir=" + d.DownloadDir: d.DownloadOnly && d.DownloadDir != ""}), args...)
	exit, err := d.command(ctx, !d.task.CheckMode(), verb, args...)
	if d.task.CheckMode() || d.DownloadOnly {
		if err == nil {
			d.noteSteps(parseSteps(string(exit.Stdout)), before)
		}
		return err
	}
	after, unlisted := d.db.builds(ctx, "--all")
	if unlisted == nil {
		d.noteDifference("Installed", after, before)
		d.noteDifference("Removed", before, after)
	}
	return cmp.Or(err, unlisted)
}

func (d *dnf) note(what string, b build) {
	if line := what + ": " + b.String(); !slices.Contains(d.results, line) {
		d.results, d.changed = append(d.results, line), true
	}
}

func (d *dnf) noteDifference(what string, these, those []build) {
	shared := make(map[build]bool, len(those))
	for _, b := range those {
		shared[b] = true
	}
	for _, b := range these {
		if !shared[b] && b.name != "gpg-pubkey" {
			d.note(what, b)
		}
	}
}

func (d *dnf) noteSteps(steps []step, installed []build) {
	var gone []build
	for _, s := range steps {
		switch {
		case s.action == "Removing":
			gone = append(gone, s.build)
		case d.DownloadOnly:
			d.note("Downloaded", s.build)
		default:
			d.note("Installed", s.build)
			if i := slices.IndexFunc(installed, func(b build) bool { return b.name == s.name && b.arch == s.arch }); i >= 0 && s.action != "Installing" {
				gone = append(gone, installed[i])
			}
		}
	}
	d.noteDifference("Removed", gone, nil)
}
