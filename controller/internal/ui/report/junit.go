package report

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// junit writes a suite for each play, with a case for each task on each host.
type junit struct {
	file  *os.File
	err   error
	suite junitSuite
	cases bytes.Buffer
	items map[string][]byte // The return values of each host's failed items.
}

type junitSuite struct {
	name                             string
	tests, failures, errors, skipped int
	seconds                          float64
}

func newJUnit(path string) (*junit, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	j := &junit{file: file, suite: junitSuite{name: "drover"}, items: map[string][]byte{}}
	j.write([]byte(xml.Header + "<testsuites name=\"drover\">\n"))
	return j, nil
}

func (j *junit) event(e *eventsv1.Event, of *task) {
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_PlayStarted:
		j.endSuite()
		j.suite.name = kind.PlayStarted.GetName()
	case *eventsv1.Event_Result:
		j.result(e.GetHost(), of, kind.Result)
	case *eventsv1.Event_Notice:
		if n := kind.Notice; n.GetLevel() == eventsv1.Level_LEVEL_ERROR {
			j.suite.errors++
			j.add("drover", "run", 0, element("error", "error", n.GetText()+problemOf(n.GetFailure()).text, nil))
		}
	}
}

func (j *junit) result(host string, of *task, r *eventsv1.Result) {
	if r.Item != nil {
		if failed(r) {
			j.items[host] = append(append(j.items[host], r.GetValues()...), '\n')
		}
		return
	}
	details, message := slices.Concat(j.items[host], r.GetValues()), problemOf(r.GetFailure()).text
	delete(j.items, host)
	var inner string
	switch status := r.GetStatus(); {
	case failed(r) && (r.GetIgnored() || r.GetRescued()):
		inner = "<system-err>" + escapeXML(message) + "</system-err>"
	case status == eventsv1.Status_STATUS_FAILED:
		j.suite.failures++
		inner = element("failure", "failed", message, details)
	case status == eventsv1.Status_STATUS_UNREACHABLE:
		j.suite.errors++
		inner = element("error", ClassName(r.GetFailure().GetClass()), message, details)
	case status == eventsv1.Status_STATUS_CANCELLED:
		j.suite.errors++
		inner = element("error", "cancelled", "the run was cancelled", nil)
	case status == eventsv1.Status_STATUS_SKIPPED:
		j.suite.skipped++
		inner = "<skipped/>"
	}
	j.add(host, of.GetName(), r.GetDuration().AsDuration().Seconds(), inner)
}

func (j *junit) add(host, name string, seconds float64, inner string) {
	j.suite.tests++
	j.suite.seconds += seconds
	fmt.Fprintf(&j.cases, "    <testcase classname=\"%s\" name=\"%s\" time=\"%.3f\">%s</testcase>\n", escapeXML(host), escapeXML(name), seconds, inner)
}

func element(name, kind, message string, body []byte) string {
	return fmt.Sprintf(`<%s type="%s" message="%s">%s</%[1]s>`, name, kind, escapeXML(message), escapeXML(string(body)))
}

func escapeXML(text string) string {
	var b bytes.Buffer
	_ = xml.EscapeText(&b, []byte(text))
	return b.String()
}

func (j *junit) endSuite() {
	if s := j.suite; s.tests > 0 {
		j.write(fmt.Appendf(nil, "  <testsuite name=\"%s\" tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\" time=\"%.3f\">\n",
			escapeXML(s.name), s.tests, s.failures, s.errors, s.skipped, s.seconds))
		j.write(append(j.cases.Bytes(), "  </testsuite>\n"...))
	}
	j.suite = junitSuite{}
	j.cases.Reset()
}

func (j *junit) write(data []byte) {
	if j.err == nil {
		_, j.err = j.file.Write(data)
	}
}

func (j *junit) close() error {
	j.endSuite()
	j.write([]byte("</testsuites>\n"))
	return errors.Join(j.err, j.file.Close())
}
