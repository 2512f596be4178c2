package system

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const keyA, keyB = "ssh-ed25519 AAAAa", "ssh-ed25519 AAAAb"

// An edit made twice is made once, keeps the lines that are not its own, and can be undone.
func TestEditsSettleAndKeepOtherLines(t *testing.T) {
	key, _ := parsePublicKey(`command="a b" ` + keyA + " note")
	host := []hostKey{parseHostKey("db " + keyA)}
	mount := []string{"/dev/a", "/mnt/a b", "ext4", "defaults", "0", "0"}
	edits := map[string]func(lines []string, remove bool) []string{
		"cron": func(lines []string, remove bool) []string {
			return crontab(lines).withJob("a", pick(remove, "", "@daily a"))
		},
		"cron variable": func(lines []string, remove bool) []string {
			edited, _ := crontab(lines).withVariable("A", pick(remove, "", `A="1"`), "", "")
			return edited
		},
		"authorized_key": func(lines []string, remove bool) []string { return authorize(lines, []publicKey{key}, remove, false) },
		"known_hosts":    func(lines []string, remove bool) []string { return withHostKeys(lines, "db", host, remove) },
		"fstab":          func(lines []string, remove bool) []string { return withMount(lines, mount, remove) },
		"sysctl": func(lines []string, remove bool) []string {
			edited, _ := withSetting(lines, "a.b", pick(remove, "", "1"))
			return edited
		},
	}
	others := rapid.SliceOf(rapid.SampledFrom([]string{
		"", "# a.b=2", "a.bc=1", "a.bc=2", "AB=1", jobMark + "ab", "@daily ab", "# " + keyA, keyB, `"`, `\`, "|1| " + keyB,
		"db2 " + keyB, "d* " + keyB, "@revoked db " + keyB, "/dev/a /mnt/a ext4 defaults 0 0", `#/dev/a /mnt/a\040b ext4 defaults`,
	}))
	for name, edit := range edits {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			before := others.Draw(t, "lines")
			added := edit(before, false)
			if len(added) <= len(before) || !slices.Equal(edit(added, false), added) || !slices.Equal(edit(added, true), before) {
				t.Fatalf("adding gave %q, again %q, and removing %q", added, edit(added, false), edit(added, true))
			}
		}))
	}
}

func TestLastSysctlLineCounts(t *testing.T) {
	if lines, changed := withSetting([]string{"a = 1", "a = 2"}, "a", "1"); !changed || !slices.Equal(lines, []string{"a=1"}) {
		t.Errorf("got %q, changed=%v", lines, changed)
	}
}

func TestSwapAreasAreToldApartBySource(t *testing.T) {
	lines := withMount([]string{"/dev/a none swap sw 0 0"}, []string{"/dev/b", "none", "swap", "sw", "0", "0"}, false)
	if len(lines) != 2 {
		t.Errorf("got %q", lines)
	}
}

func TestCommandOverSeveralLinesIsOneProperty(t *testing.T) {
	got := parseProperties("ExecStart={ path=/bin/sh ; argv[]=a\nId=wrong }\nId=right\n")
	if len(got) != 2 || got.Get("Id") != "right" {
		t.Errorf("got %v", got)
	}
}

func TestAForgottenHostIsTrustedThroughNoPattern(t *testing.T) {
	kept := []string{"*,!db ssh-ed25519 AAAAa", "web ssh-ed25519 AAAAb", "@cert-authority * ssh-ed25519 AAAAc"}
	if got := withHostKeys(append([]string{"d* ssh-ed25519 AAAAd"}, kept...), "db", nil, true); !slices.Equal(got, kept) {
		t.Errorf("left %q", got)
	}
}

func TestAnInitScriptMaySayThatItIsStopped(t *testing.T) {
	for status, want := range map[string]bool{" is stopped\n": true, " is not running\n": true, " is running\n": false, "": false, "a\nstop\n": false} {
		if saysStopped(status) != want {
			t.Errorf("%q: want %v", status, want)
		}
	}
}
