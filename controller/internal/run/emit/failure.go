package emit

import (
	"bufio"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

var classes = map[remote.Class]eventsv1.FailureClass{
	remote.Transient: eventsv1.FailureClass_FAILURE_CLASS_TRANSIENT,
	remote.Identity:  eventsv1.FailureClass_FAILURE_CLASS_IDENTITY,
	remote.Denied:    eventsv1.FailureClass_FAILURE_CLASS_DENIED,
	remote.Lost:      eventsv1.FailureClass_FAILURE_CLASS_LOST,
	remote.Failed:    eventsv1.FailureClass_FAILURE_CLASS_FAILED,
}

// Failure describes err: its class, place, source line and hint.
func (s *Stream) Failure(err error) *eventsv1.Failure {
	failure := &eventsv1.Failure{Class: classes[remote.Failed]}
	message, hint := err.Error(), ""
	if denied, ok := errors.AsType[*fs.PathError](err); ok {
		if refusal := withheld.Read(denied.Path); refusal != nil {
			hint = refusal.Error()
		}
	}
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		hint = cmp.Or(hint, placed.Hint)
		if placed.Pos.File != "" {
			message = strings.Replace(message, placed.Pos.String()+": ", "", 1)
			failure.Position, failure.SourceLine = Position(placed.Pos), s.sourceLine(placed.Pos)
		}
	}
	if onHost, ok := errors.AsType[*remote.Error](err); ok {
		failure.Class, hint = classes[onHost.Class], onHost.Hint
	}
	failure.Message, failure.Hint = message, hint
	return failure
}

// sourceLine reads a file once, however many hosts fail at one place.
func (s *Stream) sourceLine(pos diag.Pos) string {
	line, ok := s.lines.Load(pos)
	if !ok {
		line, _ = s.lines.LoadOrStore(pos, SourceLine(pos))
	}
	return line.(string)
}

// Position is pos as events carry it.
func Position(pos diag.Pos) *eventsv1.Position {
	return &eventsv1.Position{File: pos.File, Line: uint32(pos.Line), Column: uint32(pos.Col)}
}

// Split undoes errors.Join.
func Split(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok || err.Error() != errors.Join(joined.Unwrap()...).Error() {
		return []error{err}
	}
	var all []error
	for _, each := range joined.Unwrap() {
		all = append(all, Split(each)...)
	}
	return all
}

// SourceLine reads the line at pos. It gives nothing for a vault, whose lines are secret.
func SourceLine(pos diag.Pos) string {
	if info, err := os.Stat(pos.File); err != nil || !info.Mode().IsRegular() || pos.Line == 0 {
		return ""
	}
	file, err := os.Open(pos.File)
	if err != nil {
		return ""
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for n := 1; lines.Scan(); n++ {
		if n > 1 && n < pos.Line {
			continue
		}
		line := strings.TrimPrefix(lines.Text(), "\ufeff")
		if n == 1 && strings.HasPrefix(line, "$ANSIBLE_VAULT") {
			break
		}
		if n == pos.Line {
			return line
		}
	}
	return ""
}
