package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func project(t *testing.T, text string) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "ansible.cfg"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestFileThenEnvironment(t *testing.T) {
	dir := project(t, "\ufeff# note\r\n[defaults]\r\nRoles_Path = roles:~/r:$SITE/r ; note\r\nforks: 7\r\nremote_user = 'deploy'\r\n"+
		"inventory = a,\r\n  b\r\ntimeout=5\r\n[ssh_connection]\r\nssh_args = -o X=%h\r\nretries = 3\r\n[privilege_escalation]\r\nbecome=Yes\r\n")
	c, err := Load([]string{"ANSIBLE_CONFIG=" + dir, "HOME=/home/me", "SITE=/site", "ANSIBLE_FORKS=9", "ANSIBLE_LIBRARY=lib"}, "/cwd")
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(c.RolesPath, c.Inventory, c.ModulePath, c.FilterPluginPath[0], c.Forks, c.RemoteUser, c.Timeout, c.Retries, c.Become, c.Check())
	want := "[D/roles /home/me/r /site/r] [D/a D/b] [/cwd/lib] /home/me/.ansible/plugins/filter 9 deploy 5s 3 true <nil>\n"
	if got = strings.ReplaceAll(got, dir, "D"); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if v, _ := c.Get("DEFAULT_TIMEOUT"); v != 5 {
		t.Errorf("Get gave %v", v)
	}
}

func TestDefaults(t *testing.T) {
	if c := Default(); c.Forks != 0 || c.Timeout != 10*time.Second || c.Gathering != "implicit" || !c.InjectFactsAsVars || c.Check() != nil {
		t.Errorf("got %+v", c)
	}
}

func TestAFolderThatAnyoneCanWriteIsNotTrusted(t *testing.T) {
	dir := project(t, "[defaults]\nremote_user = intruder\n")
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	c, err := Load([]string{"HOME=" + t.TempDir()}, dir)
	if err != nil || c.RemoteUser == "intruder" || !strings.Contains(fmt.Sprint(c.Check()), "anyone can write") {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestErrorsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"forks = 1":                    ":1: this setting is in no section",
		"[defaults]\nforks":            ":2: this line is neither",
		"[defaults]\nforks=1\nforks=2": ":3: forks is already set on line 2",
		"[defaults]\nforks = 5 # five": "a comment after a value starts with a semicolon",
		"[defaults]\ngathering = lazy": "must be one of implicit, explicit, smart",

		"[defaults]\nstrategy = debug":          `:2: strategy is set to "debug"`,
		"[defaults]\nfact_caching = jsonfile":   "needs a folder",
		"[defaults]\nenable_task_debugger = on": "enable_task_debugger is set",
	} {
		c, err := Load(nil, project(t, text))
		if err == nil {
			err = c.Check()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzINI(f *testing.F) {
	f.Add([]byte("[defaults]\nroles_path = a:$B ; c\n  d\nforks: 3\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := parseINI(data, "f.cfg")
		if err == nil {
			err = (&loader{Config: &Config{File: "f.cfg", origins: map[string]origin{}}, ini: file}).fill()
		}
		if err != nil && !strings.HasPrefix(err.Error(), "f.cfg:") {
			t.Errorf("the error names no line: %v", err)
		}
	})
}
