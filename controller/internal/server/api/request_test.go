package api

import (
	"strings"
	"testing"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func TestARecordKeepsNoValueOfAnExtraVariable(t *testing.T) {
	for text, want := range map[string]string{
		"a=1 b='two words'":       "a=* b=*",
		`{"a": {"b": 1}, "c": 2}`: "a=* c=*",
		"\n{a: 1}\r\n":            "a=*",
		"a={{ x y=1 }}":           "a=* *",
		"a='open":                 "*",
		"{not yaml":               "*",
		"hunter2":                 "*",
		"@vars.yml":               "@vars.yml",
	} {
		got := strings.Join(requestOf(&controllerv1.RunSpec{ExtraVars: []string{text}}).GetExtraVars(), " ")
		if got != strings.ReplaceAll(want, "*", mask) {
			t.Errorf("%q is recorded as %q", text, got)
		}
	}
}

func TestARecordKeepsACommandButNotItsSecrets(t *testing.T) {
	for _, c := range []struct{ module, args, want string }{
		{"", "systemctl restart web", "systemctl restart web"},
		{"ansible.builtin.shell", "DB_PASSWORD='a b' run --api-token abc x", "DB_PASSWORD=* run --api-token * x"},
		{"command", "curl -H 'Authorization: Bearer abc' https://me:pw@host/", "curl -H 'Authorization: Bearer * https://me:*@host/"},
		{"user", "name=bob password=abc", "name=bob password=*"},
		{"copy", `{"dest": "/x", "content": "abc"}`, "dest=/x content=*"},
	} {
		got := maskArgs(&controllerv1.AdHocTask{Module: c.module, Args: c.args})
		if got != strings.ReplaceAll(c.want, "*", mask) {
			t.Errorf("%q is recorded as %q", c.args, got)
		}
	}
}
