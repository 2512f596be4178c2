//go:build linux

package fleet_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/testkit"
)

// hostWithUsers runs an agent in its own mount namespace, with a throw-away /etc and these lines as its accounts.
func hostWithUsers(t *testing.T, passwd string) *host {
	testkit.NeedRoot(t)
	testkit.Need(t, exec.Command("unshare", "--mount", "true").Run() == nil, "mount namespaces")
	etc := t.TempDir()
	for name, text := range map[string]string{"passwd": "root:x:0:0::/root:/bin/sh\n" + passwd, "group": "root:x:0:\n"} {
		check(t, os.WriteFile(etc+"/"+name, []byte(text), 0o644))
	}
	check(t, os.Chmod(etc, 0o755))
	return newSite(t, fleet.Options{}).add("h1", func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c", `mount --bind "$1" /etc && exec "$0"`, cmd.Path, etc}
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	})
}

func as(user, line string) *remote.Call {
	c := call("shell", "cmd", line)
	c.User = user
	return c
}

func TestTaskRunsAsTheUserAsTheyAreNow(t *testing.T) {
	t.Parallel()
	h := hostWithUsers(t, "svc:x:61001:61002::/nonexistent:/usr/sbin/nologin\n")
	report := as("svc", `echo x >/dev/stderr; echo $(id) $HOME $USER $PWD $SITE`)
	got := h.ok(report)
	equal(t, string(got.Stdout), "uid=61001(svc) gid=61002 groups=61002 /nonexistent svc /")
	equal(t, got.User+string(got.Stderr), "svcx")

	h.ok(as("root", `echo ops:x:61003:other,svc >>/etc/group; echo 'SITE="a b"' >/etc/environment`))
	// As over SSH, a login is as old as its connection, and become is new for each task.
	equal(t, string(h.ok(report).Stdout), "uid=61001(svc) gid=61002 groups=61002 /nonexistent svc /")
	become := as("svc", `echo $(id -G) $SITE $SUDO_USER $SUDO_UID`)
	become.Become.Set = true
	equal(t, string(h.ok(become).Stdout), "61002 61003 a b root 0")
	h.Reset(h.target)
	equal(t, string(h.ok(report).Stdout), "uid=61001(svc) gid=61002 groups=61002,61003(ops) /nonexistent svc / a b")
	// userdel refuses while any process has the uid.
	equal(t, string(h.ok(as("root", `grep -ls '^Uid:.61001' /proc/[0-9]*/status; true`)).Stdout), "")

	script := call("script", "cmd", "s.sh")
	script.User, script.Sources = "61001", []remote.Source{{Inline: []byte("id -u")}}
	equal(t, string(h.ok(script).Stdout), "61001\n")
	wantFailed(t, h.try(t.Context(), as("ghost", "true")), `"ghost" does not exist`)

	status := call("async_status", "jid", h.background("true", 1e10))
	status.User = "svc"
	wantFailed(t, h.try(t.Context(), status), "could not find job")
}

func TestPluginsOfManyUsersAreCapped(t *testing.T) {
	t.Parallel()
	var passwd strings.Builder
	for uid := 62000; uid < 62050; uid++ {
		fmt.Fprintf(&passwd, "u%d:x:%d:%d::/:/bin/sh\n", uid, uid, uid)
	}
	h := hostWithUsers(t, passwd.String())
	for uid := 62000; uid < 62050; uid++ {
		equal(t, string(h.ok(as(fmt.Sprint("u", uid), "id -u")).Stdout), fmt.Sprint(uid))
	}
	if n := len(h.children()); n > 32 {
		t.Errorf("%d plugins are alive", n)
	}
}
