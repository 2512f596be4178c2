package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/internal/identity"
)

func load(t *testing.T, text string, args ...string) (*config, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "agent.yml")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	s := newSettings(flags)
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := flags.Parse(append(args, "--config", file)); err != nil {
		t.Fatal(err)
	}
	return s.load()
}

func TestBadConfigurationNamesItsCause(t *testing.T) {
	const rule = "policy:\n- {roles: [ci], users: [a], plugins: [b], "
	for text, want := range map[string]string{
		"\nlisen: x":                   `line 2: unknown setting "lisen"`,
		"listen: 7411":                 "ADDRESS:PORT",
		"listen: [a]":                  "line 1: listen must be a single value",
		"listen: ':1'\nlisten: ':2'":   "line 2",
		"listen = :1":                  "name: value",
		"listen: ':1":                  "line 1",
		"lease: 90":                    "with its unit",
		"log_level: loud":              "debug, info",
		"listen: ':1'\n---\nlease: 1m": "more than one",
		"policy:":                      "policy has no value",
		"policy: []":                   "no rules",
		"policy:\n- roles: [ci]":       "needs roles, users and plugins",
		"policy:\n- roles: ci":         "line 2: roles must be a list",
		rule + "name: [x]}":            `unknown setting "name"`,
		rule + "names: [x]}":           "no rule for admin",
		rule + "names: []}":            "names is empty",
		rule + "names: ['[']}":         "not a name or a pattern",
		"policy:\n- {roles: [agent], users: [a], plugins: [b]}": "not a role that runs tasks",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "agent.yml") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestFlagsOverrideTheFile(t *testing.T) {
	c, err := load(t, "\ufefflisten: ':1'\r\n\r\nlease: 5m  \r\nstate_dir: state\r\n", "--listen", ":2")
	if err != nil || c.Listen != ":2" || c.Lease.Minutes() != 5 || !strings.HasPrefix(c.AuditLog, os.TempDir()) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestPackagedFileShowsTheDefaults(t *testing.T) {
	text, err := os.ReadFile("../../packaging/agent.yml")
	if err != nil {
		t.Fatal(err)
	}
	defaults, err := load(t, string(text))
	if err != nil {
		t.Fatal(err)
	}
	var settings strings.Builder
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "# ") && line != "#\n" || strings.HasPrefix(line, "#  ") {
			settings.WriteString(strings.TrimPrefix(line, "#"))
		}
	}
	shown, err := load(t, settings.String())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		role               identity.Role
		name, user, plugin string
		allowed            bool
	}{
		{identity.RoleOperator, "al", "root", "packages", true},
		{identity.RoleCI, "shop-eu", "deploy", "files", true},
		{identity.RoleCI, "shop-eu", "root", "files", false},
		{identity.RoleCI, "shop-eu", "deploy", "packages", false},
		{identity.RoleCI, "blog", "deploy", "files", false},
		{identity.RoleJob, "shop-eu", "deploy", "files", false},
	} {
		if err := shown.Policy.Check(identity.ID{Role: c.role, Name: c.name}, c.user, c.plugin); (err == nil) != c.allowed {
			t.Errorf("the example policy on %+v: %v", c, err)
		}
	}
	shown.Policy, shown.DefaultUser = nil, ""
	if diff := cmp.Diff(defaults, shown, cmp.AllowUnexported(config{})); diff != "" {
		t.Error(diff)
	}
}
