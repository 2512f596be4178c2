package task

import "sync"

// SideBySide runs the works, whose calls to the host overlap. On the controller they take turns,
// since variables, the route and the journal's step belong to one goroutine at a time.
func (a *attempt) SideBySide(works []func()) {
	a.turn = new(sync.Mutex)
	var group sync.WaitGroup
	var crash any
	for _, work := range works {
		group.Go(func() {
			a.turn.Lock()
			defer a.turn.Unlock()
			defer func() {
				if cause := recover(); cause != nil {
					crash = cause
				}
			}()
			work()
		})
	}
	group.Wait()
	a.turn = nil
	if crash != nil {
		panic(crash) // For execute, which fails the one task.
	}
}

// yield lets the attempt's other works go on during a wait.
func (a *attempt) yield() (resume func()) {
	if a.turn == nil {
		return func() {}
	}
	a.turn.Unlock()
	return a.turn.Lock
}
