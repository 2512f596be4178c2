package sdk

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// Message is the text of an error as a result has it. A system's error is worded as Python
// words it, since playbooks test for "Permission denied" or "No such file or directory".
func Message(err error) string {
	errno, found := errors.AsType[syscall.Errno](err)
	if !found {
		return err.Error()
	}
	return strings.Replace(err.Error(), errno.Error(), fmt.Sprintf("[Errno %d] %s", int(errno), Strerror(errno)), 1)
}

// Strerror is the C library's text for errno.
func Strerror(errno syscall.Errno) string {
	text := errno.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}
