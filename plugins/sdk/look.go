package sdk

import "errors"

var errOnlyLooking = errors.New("the task has a change to make, which waits for its turn")

// BeginChange must come before any effect that is no Change of a Plan, such as a reload or a download. It fails
// if the task is only a look before its turn, and the module must then stop. Only built-in modules get looks.
func (t *Task) BeginChange() error {
	if t.CheckMode() {
		return nil
	}
	t.touched.Store(true)
	if t.request.GetLook() {
		return errOnlyLooking
	}
	return nil
}

func (t *Task) lookIsOver() bool { return t.request.GetLook() && t.touched.Load() }
