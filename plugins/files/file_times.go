package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/itchyny/timefmt-go"
	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// times are those that the file module sets. A zero one is left alone.
type times struct {
	accessed, modified time.Time
	bothNow            bool
}

func parseTimes(a spec.File, touch bool) (ts times, err error) {
	now := time.Now()
	parse := func(text, format string) (time.Time, error) {
		switch {
		case text == "now" || text == "" && touch:
			return now, nil
		case text == "preserve" || text == "":
			return time.Time{}, nil
		}
		parsed, err := timefmt.ParseInLocation(text, format, time.Local)
		if err != nil {
			return parsed, fmt.Errorf("the time %q is not now, preserve or in the format %s: %w", text, format, err)
		}
		return parsed, nil
	}
	if ts.accessed, err = parse(a.AccessTime, a.AccessTimeFormat); err != nil {
		return ts, err
	}
	ts.modified, err = parse(a.ModificationTime, a.ModificationTimeFormat)
	ts.bothNow = ts.accessed.Equal(now) && ts.modified.Equal(now)
	return ts, err
}

func (ts times) set(path string) error {
	if ts.accessed.IsZero() && ts.modified.IsZero() {
		return nil
	}
	if !ts.bothNow {
		return safefile.SetTimes(path, ts.accessed, ts.modified)
	}
	// Only this form is open to a user who may write the file but doesn't own it.
	err := unix.UtimesNanoAt(unix.AT_FDCWD, path, nil, unix.AT_SYMLINK_NOFOLLOW)
	if errno, failed := errors.AsType[unix.Errno](err); failed {
		return &fs.PathError{Op: "touch", Path: path, Err: errno}
	}
	return err
}

func (ts times) changes(found *fileops.File) []sdk.Change {
	if !found.Exists() || ts == (times{}) {
		return nil
	}
	before, after := sdk.NewValues("path", found.Path), sdk.NewValues("path", found.Path)
	note := func(key string, was, is time.Time) {
		if !is.IsZero() && !is.Equal(was) {
			before.Set(key, seconds(was))
			after.Set(key, seconds(is))
		}
	}
	status := safefile.Stat(found.Info)
	note("atime", status.Accessed, ts.accessed)
	note("mtime", status.Modified, ts.modified)
	if len(after) == 1 {
		return nil
	}
	return []sdk.Change{{
		Diff:  func() sdk.Diff { return sdk.Diff{Before: before, After: after} },
		Apply: func(context.Context) error { return ts.set(found.Path) },
	}}
}

func seconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())*1e-9 }
