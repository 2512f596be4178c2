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

func TestFacterAndOhaiAreAskedWhereTheyAreInstalled(t *testing.T) {
	root := plant(t, map[string]string{
		"bin/facter": "#!/bin/sh\n[ $1 != --puppet ] && echo '{\"is-virtual\": true}'",
		"bin/ohai":   "#!/bin/sh\necho '{\"platform\": \"debian\"}'",
	})
	env := []string{"HOME=" + t.TempDir(), "PATH=" + root.path("/bin")}
	facts, _ := run(t, root, collectors(), args{"gather_subset": "!all,!min,facter,ohai"}, env...)
	if facts["facter_is_virtual"] != true || facts["ohai_platform"] != "debian" {
		t.Errorf("the facts are %v", facts)
	}
	if facts, _ := run(t, root, collectors(), args{"gather_subset": "min"}, env...); facts["ohai_platform"] != nil {
		t.Error("ohai was asked for the least facts")
	}
}
