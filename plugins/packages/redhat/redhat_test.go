package redhat

import (
	"fmt"
	"testing"
)

func TestStepsOfAWrappedTable(t *testing.T) {
	const table = `Dependencies resolved.
====
 Package   Arch    Version  Repository  Size
====
Installing:
 a-name-too-long-for-its-column
           noarch  2:1.0-1  local       6.0 k
     replacing  old.noarch 1-1
Removing unused dependencies:
 b         x86_64  3-1.el9  @local        0  
Skipping packages with conflicts:
 c         noarch  1-1      local       6.0 k

Transaction Summary
`
	got := ""
	for _, s := range parseSteps(table) {
		got += fmt.Sprintln(s.action, s.build)
	}
	if got != "Installing a-name-too-long-for-its-column-2:1.0-1.noarch\nRemoving b-3-1.el9.x86_64\n" {
		t.Error(got)
	}
}

func TestARepositoryFileKeepsWhatIsNotTheTasks(t *testing.T) {
	const first, second = "# Ours\r\n[a]\r\nname=A\r\nbaseurl=x\r\n  y\r\n", "[b]\r\nname=B"
	for _, c := range []struct {
		name    string
		options map[string]string
		want    string
	}{
		{"a", map[string]string{"name": "A", "baseurl": "x\ny"}, first + second},
		{"b", map[string]string{"name": "B\n[c]"}, first + "[b]\nname = B\n\t[c]\n\n"},
		{"b", nil, first},
		{"c", map[string]string{"name": "C"}, first + second + "\n[c]\nname = C\n\n"},
	} {
		if got, _ := setSection(first+second, c.name, c.options); got != c.want {
			t.Errorf("setting %s gave %q", c.name, got)
		}
	}
}
