package server

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func load(t *testing.T, text string) (Config, error) {
	path := filepath.Join(t.TempDir(), ConfigFile)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadConfig(path)
}

func TestTheExampleLoadsHoweverItIsSaved(t *testing.T) {
	text, err := os.ReadFile("../../../examples/ci/server.yml")
	if err != nil {
		t.Fatal(err)
	}
	want, err := load(t, string(text))
	if err != nil || len(want.Rules) < 3 {
		t.Fatalf("%v, %v", want, err)
	}
	if got, err := load(t, "\ufeff"+strings.ReplaceAll(string(text), "\n", " \r\n")); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("as Windows saves it: %v, %v", got, err)
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	const github = "rules:\n- {name: a, actions: [view], issuer: 'https://issuer.test'"
	const public = "rules:\n- {name: a, actions: [view], audience: x, issuer: "
	for text, want := range map[string]string{
		public + "'https://token.actions.githubusercontent.com', claims: {ref: refs/heads/main}}":  "spells out the owner",
		public + "'https://token.actions.githubusercontent.com', claims: {sub: 'repo:acme*/web'}}": "spells out the owner",
		public + "'https://gitlab.com', claims: {project_path: '*/infra', ref: main}}":             "spells out the owner",

		"retenton: 3d":  "retenton",
		"retention: 30": "such as 90d",
		"lease: 5s\nretention:\u00a03d\nmax_jobs: 1": "line 2 has a no-break space",
		"max_jobs: 0":                                 "max_jobs",
		"rules: [~]":                                  "name",
		"rules: []\n---\nrules: []":                   "one YAML document",
		github + "}":                                  ":2:3: the rule needs an audience",
		github + ", audience: x}":                     "every user of the issuer",
		github + ", certificate: ci/a}":               "not both",
		github + ", audience: x, claims: {sub: '*'}}": "every user of the issuer",
		"rules: [{name: a, actions: [view], issuer: 'http://issuer.test'}]":      "https://",
		"rules: [{name: a, actions: [play], certificate: ci/a, hosts: [h]}]":     "which users",
		"rules: [{name: a, actions: [deploy], certificate: ci/a}]":               `no action "deploy"`,
		"rules: [{name: a, actions: [view], certificate: agent/a}]":              "ROLE/NAME",
		"rules: [{name: admin, actions: [view], certificate: ci/a}]":             "another rule",
		"rules: [{name: a, actions: [view], certificate: ci/a, jobs: [nobody]}]": "there is none",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, not %q", text, err, want)
		}
	}
}
