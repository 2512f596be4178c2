// Package waitfor is the wait_for module.
package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/drover-project/drover/internal/py/pyre"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// maxGreeting is how much of what a port sends is searched.
const maxGreeting = 1 << 20

// Module returns wait_for.
func Module() sdk.Module { return sdk.DefineAction("wait_for", run) }

type waiter struct {
	spec.WaitFor
	pattern *pyre.Regexp
	match   *pyre.Match
}

type condition func(ctx context.Context) (met bool, err error)

func run(ctx context.Context, t *sdk.Task, a spec.WaitFor) (sdk.Result, error) {
	w, began := &waiter{WaitFor: a}, time.Now()
	met, failure, err := w.condition(ctx)
	if err != nil {
		return sdk.Result{}, err
	}
	if err := sleep(ctx, seconds(a.Delay)); err != nil {
		return sdk.Result{}, err
	}
	if met == nil {
		err = sleep(ctx, seconds(a.Timeout))
	} else {
		err = w.poll(ctx, began.Add(seconds(a.Timeout)), met)
	}
	elapsed := int(time.Since(began).Seconds())
	if errors.Is(err, errTimeout) {
		return sdk.Result{}, sdk.Fail(cmp.Or(a.Msg, failure), "elapsed", elapsed)
	} else if err != nil {
		return sdk.Result{}, err
	}
	groups, named := w.groups()
	values := sdk.NewValues("state", a.State, "port", a.Port, "search_regex", a.SearchRegex,
		"match_groups", groups, "match_groupdict", named, "path", a.Path, "elapsed", elapsed)
	if a.Path != nil {
		values.Update(fileops.Describe(ctx, t, string(*a.Path)))
	}
	return sdk.Result{Values: values}, nil
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

var errTimeout = errors.New("time ran out")

func (w *waiter) poll(ctx context.Context, deadline time.Time, met condition) error {
	// The first look gets its chance even if the delay has used up the time.
	looking, cancel := context.WithTimeout(ctx, max(time.Until(deadline), time.Second))
	defer cancel()
	for {
		if done, err := met(looking); err != nil || done && looking.Err() == nil {
			return err
		}
		if err := sleep(ctx, min(max(seconds(w.Sleep), 10*time.Millisecond), time.Until(deadline))); err != nil {
			return err
		}
		if !time.Now().Before(deadline) {
			return errTimeout
		}
	}
}

// condition returns what is waited for, or nil for just time, and the message if it never comes.
func (w *waiter) condition(ctx context.Context) (met condition, failure string, err error) {
	hasPath, hasPort := w.Path != nil && *w.Path != "", w.Port != nil && *w.Port != 0
	gone := w.State == "absent" || w.State == "stopped"
	if w.SearchRegex != nil && !gone {
		if w.pattern, err = pyre.Compile(*w.SearchRegex, pyre.Multiline); err != nil {
			return nil, "", fmt.Errorf("search_regex is not a valid regular expression: %w", err)
		}
	}
	switch {
	case hasPath && hasPort:
		return nil, "", errors.New("port and path parameter can not both be passed to wait_for")
	case hasPath && (w.State == "stopped" || w.State == "drained"), !hasPort && w.State == "drained":
		return nil, "", fmt.Errorf("state=%s should only be used for checking a port in the wait_for module", w.State)
	case w.ExcludeHosts != nil && w.State != "drained":
		return nil, "", errors.New("exclude_hosts should only be with state=drained")
	case hasPath && gone:
		return not(w.fileReady), fmt.Sprintf("Timeout when waiting for %s to be absent.", *w.Path), nil
	case hasPath && w.pattern != nil:
		return w.fileReady, fmt.Sprintf("Timeout when waiting for search string %s in %s", w.pattern, *w.Path), nil
	case hasPath:
		return w.fileReady, fmt.Sprintf("Timeout when waiting for file %s", *w.Path), nil
	case !hasPort:
		return nil, "", nil
	case *w.Port < 0 || *w.Port > 65535:
		return nil, "", fmt.Errorf("port must be from 1 to 65535, not %d", *w.Port)
	}
	place := fmt.Sprintf("%s:%d", w.Host, *w.Port)
	switch {
	case w.State == "drained":
		met, err = drained(ctx, w.WaitFor)
		return met, "Timeout when waiting for " + place + " to drain", err
	case gone:
		return not(w.portReady), "Timeout when waiting for " + place + " to stop.", nil
	case w.pattern != nil:
		return w.portReady, fmt.Sprintf("Timeout when waiting for search string %s in %s", w.pattern, place), nil
	}
	return w.portReady, "Timeout when waiting for " + place, nil
}

func not(met condition) condition {
	return func(ctx context.Context) (bool, error) {
		done, err := met(ctx)
		return !done, err
	}
}

func (w *waiter) fileReady(context.Context) (bool, error) {
	if _, err := os.Stat(string(*w.Path)); safefile.Missing(err) {
		return false, nil
	} else if err != nil || w.pattern == nil {
		return true, err
	}
	content, err := fileops.ReadFile(string(*w.Path), fileops.MaxRead)
	if safefile.Missing(err) || errors.Is(err, os.ErrPermission) {
		return false, nil // It may yet be made, or opened up.
	} else if err != nil {
		return false, err
	}
	w.match, err = w.pattern.Search(string(content))
	return w.match != nil, err
}

func (w *waiter) portReady(ctx context.Context) (bool, error) {
	dialer := net.Dialer{Timeout: seconds(w.ConnectTimeout)}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(w.Host, strconv.Itoa(*w.Port)))
	if err != nil {
		// Our own time running out says nothing about the port.
		if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
			<-ctx.Done()
		}
		return false, nil
	}
	defer conn.Close()
	if w.pattern == nil {
		return true, nil
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var heard []byte
	for buffer := make([]byte, 32<<10); len(heard) < maxGreeting; {
		n, _ := io.ReadAtLeast(conn, buffer, 1)
		if n == 0 {
			break
		}
		heard = append(heard, buffer[:n]...)
		if w.match, err = w.pattern.Search(string(heard)); w.match != nil || err != nil {
			return w.match != nil, err
		}
	}
	return false, nil
}

func (w *waiter) groups() (groups []any, named sdk.Values) {
	if w.match == nil {
		return nil, nil
	}
	for i := 1; i <= w.pattern.Groups(); i++ {
		var group any
		if text, took := w.match.Group(i); took {
			group = text
		}
		groups = append(groups, group)
	}
	for _, name := range w.pattern.GroupNames() {
		i, _ := w.pattern.GroupIndex(name)
		named.Set(name, groups[i-1])
	}
	return groups, named
}
