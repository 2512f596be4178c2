package facts

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// stuck holds the names of the calls that outlived their deadline and have not
// returned. A thread that waits in the kernel, as on a dead mount, can't be
// stopped, so the same call is not made again until it is back.
var stuck sync.Map

// bounded runs work with a deadline, and turns its panic into an error. The
// context of work ends a little sooner, so that it can return what it has.
func bounded[T any](ctx context.Context, name string, limit time.Duration, work func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		result T
		err    error
	}
	var nothing T
	if _, isStuck := stuck.Load(name); isStuck {
		return nothing, errors.New("an earlier attempt is still waiting for an answer")
	}
	done := make(chan outcome, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, limit*4/5)
		defer cancel()
		var o outcome
		defer func() {
			if cause := recover(); cause != nil {
				o.err = fmt.Errorf("the collector crashed: %v", cause)
			}
			done <- o
		}()
		o.result, o.err = work(ctx)
	}()
	err := fmt.Errorf("no answer within gather_timeout")
	select {
	case o := <-done:
		return o.result, o.err
	case <-time.After(limit):
	case <-ctx.Done():
		if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = ctx.Err()
		}
	}
	stuck.Store(name, true)
	go func() {
		<-done
		stuck.Delete(name)
	}()
	return nothing, err
}
