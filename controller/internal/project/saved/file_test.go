package saved

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/diag"
)

// faultsOf gives each fault of a file with its hint.
func faultsOf(text string) (said string) {
	_, err := Parse([]byte(text), FileName)
	faults := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		faults = joined.Unwrap()
	}
	for _, fault := range faults {
		if placed, ok := errors.AsType[*diag.Error](fault); ok {
			said += placed.Error() + "; " + placed.Hint + "\n"
		}
	}
	return said
}

func TestEachFaultIsToldOnceWithItsPlace(t *testing.T) {
	const job, input = "jobs:\n  a:\n    playbook: a.yml\n    ", "jobs:\n  a:\n    playbook: a.yml\n    inputs:\n      x: "
	bomb := "jobs:\n  a0: &a0 {playbook: a.yml}\n"
	for i := range 30 {
		bomb += fmt.Sprintf("  a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for text, want := range map[string]string{
		"":                                       "declares no jobs",
		"job: {}":                                `:1:1: drover.yml has no key "job"; did you mean "jobs"?`,
		"jobs: [a]":                              ":1:7: jobs must be a mapping",
		"jobs: {a b: {playbook: a}}":             "is not a name",
		"jobs: {a: {}}":                          "the job a has no playbook",
		"jobs: {a: {playbook: ../a.yml}}":        "not a path inside the repository",
		"jobs: &a {a: {<<: *a}}":                 "part of",
		"jobs: {}\n---\njobs: {}":                "one YAML document",
		"version: 2\njobs: {}":                   "upgrade drover",
		"jobs:\n\ta: 1":                          "indented with a tab",
		bomb:                                     "more than 200000 values",
		job + "hosts: ['*']":                     `:4:5: a job has no key "hosts"`,
		job + "playbook: b.yml":                  `has "playbook" twice`,
		job + "limit: ' , '":                     "this is empty",
		job + "limit:":                           "the value is missing",
		job + "limit: '{{ x }}'":                 "nothing in drover.yml is a template",
		job + "approval: maybe":                  "true or false",
		job + "approval: yes\n    check: yes":    "no plan to approve",
		input + "{type: txt}":                    `:5:17: there is no type "txt"; did you mean "text"?`,
		input + "{}":                             "has no type",
		input + "{type: secret, default: abcd}":  "takes no default",
		input + "{type: text, pattern: 'a)|(b'}": "RE2",
		input + "{type: number, default: 9, max: 3}": "the default of x must be at most 3",
		input + "{type: choice}":                     "has no choices",
		input + "{type: hosts}":                      "has no group",
	} {
		if got := faultsOf(text); !strings.Contains(got, want) || strings.Count(got, "\n") != 1 {
			t.Errorf("%.200q gave %.500q, not %q", text, got, want)
		}
	}
}

func TestInputs(t *testing.T) {
	const text = `jobs:
  a:
    playbook: a.yml
    inputs:
      text: {type: text, pattern: "a|b+", required: false}
      number: {type: number, min: -1, required: false}
      boolean: {type: boolean, required: false}
      choice: {type: choice, choices: [no, 1.10], required: false}
      secret: {type: secret, required: false}
`
	file, err := Parse([]byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), FileName)
	if err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		"text=bb": `"bb"`, "text=ab": "", "text=a\n": "", "text=": "",
		"number= 3": "3", "number=-0.50": "-0.50", "number=-2": "", "number=010": "", "number=NaN": "", "number=1e3": "",
		"number=9007199254740993": "", "boolean=Yes": "true", "boolean=2": "",
		"choice=no": `"no"`, "choice=1.10": `"1.10"`, "choice=1.1": "",
		"secret={{ x }}": `"{{ x }}"`, "secret=abc": "", "secret=abcd\x1b": "", "secret=abcd\xff": "", "other=1": "",
	} {
		name, value, _ := strings.Cut(given, "=")
		values, err := file.Jobs[0].Values(map[string]string{name: value})
		if (err != nil) != (want == "") || err == nil && string(values.Run[0].GetValue()) != want {
			t.Errorf("%q gave %v, %v", given, values.Run, err)
		}
		if name == "secret" && strings.Contains(fmt.Sprint(values.Shown, err), value) {
			t.Errorf("%q is shown", given)
		}
	}
}
