//go:build linux

package differential

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/*/*.yml")
	if err != nil || len(files) == 0 {
		t.Fatal("found no cases", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(strings.TrimPrefix(file, "testdata/"), ".yml"), func(t *testing.T) {
			t.Parallel()
			Run(t, file)
		})
	}
}

func TestDifferencesAreNoticed(t *testing.T) {
	ansible := result{"changed": true, "status": result{"Id": "a", "Time": "1"}, "diff": result{"before": "", "after": "x"}}
	s := step{Comparison: Comparison{Ignore: []string{"status.T*"}}}
	for name, c := range map[string]struct {
		change result
		agrees bool
	}{
		"ignored value": {result{"status": result{"Id": "a", "Time": "2"}}, true},
		"changed":       {result{"changed": false}, false},
		"nested value":  {result{"status": result{"Id": "b"}}, false},
		"extra value":   {result{"rc": 0}, false},
		"no diff":       {result{"diff": nil}, false},
	} {
		for key, value := range ansible {
			if _, set := c.change[key]; !set {
				c.change[key] = value
			}
		}
		if got := s.differences(ansible, c.change, nil); (got == "") != c.agrees {
			t.Errorf("%s: the differences are %q", name, got)
		}
	}
}
