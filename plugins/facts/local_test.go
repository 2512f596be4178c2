package facts

import "testing"

func TestLocalFactsAreInterpolated(t *testing.T) {
	sections, err := parseSections("[DEFAULT]\nbase = /srv\n[app]\npath = %(BASE)s/app 100%%\n")
	if got := sections["app"]["path"]; err != nil || got != "/srv/app 100%" {
		t.Errorf("got %q (%v)", got, err)
	}
	for _, value := range []string{"100%", "%(none)s", "%(a)s"} {
		if _, err := parseSections("[app]\na = " + value); err == nil {
			t.Errorf("%s was accepted", value)
		}
	}
}
