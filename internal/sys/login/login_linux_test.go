package login

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/sys/account"
)

func TestMain(m *testing.M) {
	EnterIfAsked()
	os.Exit(m.Run())
}

var (
	ann  = account.User{Name: "test-ann", UID: 61001, GID: 61001, Home: "/home/ann", Shell: "/bin/sh"}
	root = account.User{Name: "root", Home: "/root", Shell: "/bin/sh"}
)

// host lays files out, dated in the past.
func host(t *testing.T, texts map[string]string) *files {
	t.Helper()
	dir := t.TempDir()
	for name, text := range texts {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	past := time.Now().Add(-time.Hour)
	check(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error { return os.Chtimes(path, past, past) }))
	return &files{root: dir}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEnvironmentFilesAsPeopleSaveThem(t *testing.T) {
	l := open(host(t, map[string]string{
		"etc/environment":           "# A=1\n\n export B=\"x y\"\r\nC='z'\nnot a setting\nD=a=b#c\nE=$B\nF=1\\\n2\nG=1\nG\n",
		"etc/security/pam_env.conf": "H DEFAULT=@{HOME}/h\nI\tDEFAULT=\"a b\" OVERRIDE=${H}\nJ DEFAULT=\\${H}\n",
		"etc/default/locale":        "LANG=de_DE.UTF-8",
		"etc/locale.conf":           "LANG=C\nLC_TIME=\"POSIX\"\n",
	}), ann)
	for name, want := range map[string]string{
		"A": "", "B": "x y", "C": "z", "D": "a=b", "E": "$B", "F": "12", "G": "",
		"H": "/home/ann/h", "I": "/home/ann/h", "J": "${H}", "LANG": "de_DE.UTF-8", "LC_TIME": "POSIX", "PWD": "/home/ann",
	} {
		equal(t, name+"="+l.env[name], name+"="+want)
	}
}

func TestAUserCannotHaveRootReadAnotherUsersFile(t *testing.T) {
	f := host(t, map[string]string{"etc/pam.d/sshd": "session required pam_env.so user_readenv=1", "home/ann/.pam_environment": "OWN=1"})
	equal(t, open(f, ann).env["OWN"], "")
	owner := ann
	owner.UID = uint32(os.Geteuid())
	l := open(f, owner)
	equal(t, l.env["OWN"], "1")
}

func TestUmaskFollowsTheStack(t *testing.T) {
	for stack, want := range map[string]uint32{
		"session required pam_unix.so":                                0o022,
		"#session optional pam_umask.so\nsession required pam_env.so": 0o022,
		"@include common": 0o077,
		"session  include common\nsession include sshd":                       0o077,
		"account include common\nsession required pam_unix.so":                0o022,
		"-session [ default=ignore ] /lib/security/pam_umask.so \\\numask=27": 0o027,
	} {
		f := host(t, map[string]string{
			"etc/pam.d/sshd": stack, "etc/pam.d/common": "session optional pam_umask.so\n", "etc/login.defs": "#UMASK 002\nUMASK\t\t077\r\n",
		})
		if got := open(f, ann).Umask; got != want {
			t.Errorf("%q gives %03o, want %03o", stack, got, want)
		}
	}
}

func TestLimitsGoByTheClosestMatch(t *testing.T) {
	texts := map[string]string{
		"etc/security/limits.conf":     "test-ann soft nofile 10\n@61000:62000 - nofile 20\n* - nofile 30\n* hard core 2\n* soft cpu junk\n",
		"etc/security/limits.d/a.conf": "* hard core unlimited\n61001: soft cpu 2\n:7 soft nproc 1\nroot soft nice -5\n",
		"etc/security/limits.d/b.bak":  "* soft stack 1\n",
	}
	equal(t, open(host(t, texts), ann).Limits, map[string]uint64{"soft nofile": 10, "hard nofile": 20, "hard core": math.MaxUint64, "soft cpu": 120})
	equal(t, open(host(t, texts), root).Limits["hard nofile"], uint64(30))
	texts["etc/debian_version"] = "12"
	equal(t, open(host(t, texts), root).Limits, map[string]uint64{"soft nice": 25})
}

func TestSudoFollowsItsDefaultsAsTheyAreNow(t *testing.T) {
	f := host(t, map[string]string{
		"etc/pam.d/sudo":      "session required pam_limits.so",
		"etc/environment":     "http_proxy=p\nOTHER=o\nLC_TIME=C",
		"etc/sudoers":         "Defaults\tenv_reset, secure_path=\"/a:/b\"\nDefaults:bob env_keep += OTHER\n#includedir /etc/sudoers.d\n",
		"etc/sudoers.d/a":     "Defaults env_keep += \"ftp_proxy \\\n http_proxy\", umask=0027\n",
		"etc/sudoers.d/a.bak": "Defaults !env_reset\n",
	})
	l := open(f, ann).Become(root, Switch{})
	got := []string{l.env["http_proxy"], l.env["OTHER"], l.env["LC_TIME"], l.env["PATH"], l.env["HOME"], l.env["SUDO_UID"], l.Dir}
	equal(t, got, []string{"p", "", "C", "/a:/b", "/root", "61001", "/home/ann"})
	equal(t, l.Umask, uint32(0o027))
	equal(t, l.Stale(), false)
	check(t, os.WriteFile(f.root+"/etc/sudoers.d/b", nil, 0o644))
	equal(t, l.Stale(), true)
}

func TestAProgramStartsWithTheUmaskAndLimits(t *testing.T) {
	p := Own().WithLimit("soft nofile", 77).WithLimit("hard nofile", 88)
	p.Umask = 0o073
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", "umask; ulimit -Sn; ulimit -Hn")
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	p.Prepare(cmd)
	out, err := cmd.CombinedOutput()
	check(t, err)
	equal(t, strings.Fields(string(out)), []string{"0073", "77", "88"})
}
