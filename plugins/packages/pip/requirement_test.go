package pip

import (
	"slices"
	"strings"
	"testing"
)

func TestAllows(t *testing.T) {
	for text, want := range map[string]bool{
		" 1.0rc1": true, "==1.0rc1 1.0rc1": true, "==1 1.0.0": true, "==1.0.0 1": true, "==1.2.* 1.2.9": true, ">=1.9,<2 1.10": true, "~=1.4 1.9": true,
		"==1.2.* 1.20": false, "!=1.* 1.3": false, "~=1.4.2 1.5": false, "~=1.4 2.0": false, ">1 1.0": false, ">=1 2rc1": false,
	} {
		if limits, version, _ := strings.Cut(text, " "); allows(limits, version) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestJoinLimits(t *testing.T) {
	if got := joinLimits(strings.Split("a>1, <2,b[x,y]==1,c", ",")); !slices.Equal(got, []string{"a>1,<2", "b[x,y]==1", "c"}) {
		t.Error(got)
	}
}
