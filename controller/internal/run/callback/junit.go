package callback

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// junit is Ansible's callback of that name: a file for each playbook. It differs from --junit in names and options.
type junit struct {
	dir, relativeTo, outOfTree, prefix             string
	failOnChange, failOnIgnore                     bool
	hideArguments, withSetup, classForEachTaskFile bool
	verbosity                                      int

	suites map[string]*junitSuite // By playbook.
}

type junitCounts struct {
	Disabled int     `xml:"disabled,attr"`
	Errors   int     `xml:"errors,attr"`
	Failures int     `xml:"failures,attr"`
	Tests    int     `xml:"tests,attr"`
	Time     float64 `xml:"time,attr"`
}

type junitSuite struct {
	junitCounts
	Name    string      `xml:"name,attr"`
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string      `xml:"classname,attr"`
	Name    string      `xml:"name,attr"`
	Time    string      `xml:"time,attr"`
	Error   *junitFault `xml:"error"`
	Failure *junitFault `xml:"failure"`
	Skipped string      `xml:"skipped,omitempty"`
	Output  string      `xml:"system-out,omitempty"`
}

type junitFault struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

func newJUnit(options Options) (format, error) {
	var missing error
	setting := func(name, otherwise string) string {
		text, set := os.LookupEnv("JUNIT_" + name)
		if !set {
			missing = cmp.Or(missing, withheld.Variable("JUNIT_"+name))
			return otherwise
		}
		return text
	}
	is := func(name, otherwise string) bool { return strings.EqualFold(setting(name, otherwise), "true") }
	j := &junit{
		dir: source.ExpandUser(setting("OUTPUT_DIR", "~/.ansible.log")), prefix: setting("TEST_CASE_PREFIX", ""),
		relativeTo: setting("TASK_RELATIVE_PATH", ""), outOfTree: setting("REPLACE_OUT_OF_TREE_PATH", ""),
		failOnChange: is("FAIL_ON_CHANGE", ""), failOnIgnore: is("FAIL_ON_IGNORE", ""), hideArguments: is("HIDE_TASK_ARGUMENTS", ""),
		withSetup: is("INCLUDE_SETUP_TASKS_IN_REPORT", "true"), classForEachTaskFile: is("TASK_CLASS", ""),
		verbosity: options.Config.Verbosity, suites: map[string]*junitSuite{},
	}
	if missing != nil {
		return nil, missing
	}
	var err error
	j.dir, err = options.folder(j.dir)
	return j, err
}

func (j *junit) fails(o *outcome) bool {
	failed := o.GetFailure() != nil && (!o.GetIgnored() || j.failOnIgnore)
	failed = failed || j.failOnChange && value.Truth(o.values.Value("changed"))
	switch {
	case o.is(eventsv1.Status_STATUS_SKIPPED):
		return false
	case o.is(eventsv1.Status_STATUS_UNREACHABLE):
		return failed
	case failed && strings.Contains(o.task.name, "EXPECTED FAILURE"):
		return false
	}
	return failed != strings.Contains(o.task.name, "TOGGLE RESULT")
}

func (j *junit) result(o *outcome) {
	t := o.task
	fails := j.fails(o)
	isSetup := t.resolved == "setup" || t.resolved == "gather_facts"
	if o.Item != nil || isSetup && !j.withSetup || !fails && !strings.HasPrefix(t.name, j.prefix) {
		return
	}
	suite := j.suites[t.play.playbook]
	if suite == nil {
		base := filepath.Base(t.play.playbook)
		suite = &junitSuite{Name: strings.TrimSuffix(base, filepath.Ext(base))}
		j.suites[t.play.playbook] = suite
	}
	seconds := t.end.Sub(t.start).Seconds()
	c := junitCase{Class: j.class(t), Name: j.name(o), Time: fmt.Sprintf("%.6f", seconds)}
	values := dump(o.shown(j.verbosity), 4)
	switch {
	case o.is(eventsv1.Status_STATUS_SKIPPED):
		c.Skipped = cmp.Or(o.text("skip_reason"), "skipped")
		suite.Skipped++
	case !fails:
		c.Output = values
	case o.values.Has("exception") || o.is(eventsv1.Status_STATUS_UNREACHABLE):
		c.Error = &junitFault{Type: "error", Message: o.GetFailure().GetMessage(), Text: values}
		suite.Errors++
	default:
		c.Failure = &junitFault{Type: "failure", Message: cmp.Or(o.text("msg"), "failed"), Text: values}
		suite.Failures++
	}
	suite.Tests++
	suite.Time += seconds
	suite.Cases = append(suite.Cases, c)
}

func (j *junit) name(o *outcome) string {
	name := fmt.Sprintf("[%s] %s: %s", o.host, o.task.play.name, o.task.name)
	if j.hideArguments {
		return name
	}
	var args []string
	for key, v := range o.task.args.All() {
		args = append(args, value.Str(key)+"="+value.Str(v))
	}
	return strings.TrimSpace(name + " " + strings.Join(args, ", "))
}

func (j *junit) class(t *task) string {
	class := t.path
	if j.relativeTo != "" {
		base, _ := filepath.Abs(j.relativeTo)
		class, _ = filepath.Rel(base, class) // Both are absolute.
	}
	if j.outOfTree != "" && strings.HasPrefix(class, "../") {
		class = j.outOfTree + filepath.Base(class)
	}
	if at := strings.LastIndex(class, ".yml:"); j.classForEachTaskFile && at >= 0 {
		class = class[:at]
	}
	return class
}

func (j *junit) end(*record) error {
	var problems []error
	for _, suite := range j.suites {
		text, err := xml.MarshalIndent(struct {
			XMLName xml.Name `xml:"testsuites"`
			junitCounts
			Suite *junitSuite `xml:"testsuite"`
		}{junitCounts: suite.junitCounts, Suite: suite}, "", "\t")
		name := fmt.Sprintf("%s-%.6f.xml", suite.Name, float64(time.Now().UnixMicro())/1e6)
		problems = append(problems, err, os.WriteFile(filepath.Join(j.dir, name), append([]byte(xml.Header), text...), 0o666))
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("the callback junit failed: %w", err)
	}
	return nil
}
