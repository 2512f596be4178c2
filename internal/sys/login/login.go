// Package login works out what a login over SSH, and sudo or su after it, would
// give a user on this host, and starts programs with that.
//
// It follows the host's own PAM stacks, but does the work of pam_env, pam_limits
// and pam_umask itself: a static program can't load them, and su would load them
// for the wrong service. What only PAM can do goes through a [Session].
package login

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/sys/account"
)

const (
	defaultPath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	defaultUmask = 0o022
)

// Login is how a user's programs start. It never changes once it is made.
type Login struct {
	User account.User
	// Env is KEY=VALUE.
	Env []string
	// Dir is the working folder.
	Dir string
	Process

	// Registers says that systemd would hear of the login, and give the user a runtime folder.
	Registers bool
	// NeedsPAM says that a module which only PAM can run has a say in the login, or makes the home.
	NeedsPAM bool

	env          map[string]string
	private      []string // The names that the user's own file has set, which are not for other users to read.
	heedsNologin bool
	files        *files
}

// Open logs a user in, as the host's files are now.
func Open(user account.User) *Login { return open(&files{}, user) }

func open(f *files, user account.User) *Login {
	l := newLogin(f, user)
	l.Umask = defaultUmask
	if lang := os.Getenv("LANG"); lang != "" {
		l.env["LANG"] = lang
	}
	l.applyAssignments(f.read("/etc/locale.conf")) // On Red Hat's systems the login's shell reads it, and not PAM.
	stack := f.loginStack()
	l.apply(stack)
	l.heedsNologin = stack.has("pam_nologin")
	l.NeedsPAM = user.UID != 0 && stack.needsPAM()
	l.Registers = stack.has("pam_systemd") && f.exists("/run/systemd/system")
	if l.Registers {
		l.env["XDG_RUNTIME_DIR"] = runtimeDir(user)
		if f.exists("/usr/lib/systemd/user/dbus.socket") {
			l.env["DBUS_SESSION_BUS_ADDRESS"] = "unix:path=" + runtimeDir(user) + "/bus"
		}
	}
	return l.finish()
}

// Inherited is the login that this process is part of, with env as its environment and dir as its folder.
func Inherited(user account.User, env []string, dir string) *Login {
	l := newLogin(&files{}, user)
	l.Dir = dir
	l.Umask = ownUmask()
	l.setAll(env)
	return l.finish()
}

func newLogin(f *files, user account.User) *Login {
	l := &Login{User: user, Dir: user.Home, files: f, env: map[string]string{"PATH": defaultPath}}
	l.UID = user.UID
	l.GID = user.GID
	l.nameUser()
	return l
}

func (l *Login) nameUser() {
	l.env["HOME"] = l.User.Home
	l.env["USER"] = l.User.Name
	l.env["LOGNAME"] = l.User.Name
	l.env["SHELL"] = cmp.Or(l.User.Shell, "/bin/sh")
}

// apply does the work of the session modules, in their order.
func (l *Login) apply(stack stack) {
	for _, m := range stack {
		switch {
		case m.kind == "account":
		case m.name == "pam_env":
			l.applyEnv(m)
		case m.name == "pam_limits":
			l.applyLimits(m)
		case m.name == "pam_umask":
			l.applyUmask(m)
		}
	}
}

func (l *Login) finish() *Login {
	l.env["PWD"] = l.Dir
	for _, name := range slices.Sorted(maps.Keys(l.env)) {
		l.Env = append(l.Env, name+"="+l.env[name])
	}
	l.Groups = l.User.Groups()
	return l
}

// EnvAsGranted is Env, but names no runtime folder if systemd has not made one.
func (l *Login) EnvAsGranted() []string {
	dir := runtimeDir(l.User)
	if _, err := os.Stat(dir); err == nil {
		return l.Env
	}
	return slices.DeleteFunc(slices.Clone(l.Env), func(entry string) bool {
		return entry == "XDG_RUNTIME_DIR="+dir || strings.HasPrefix(entry, "DBUS_SESSION_BUS_ADDRESS=")
	})
}

// Stale reports whether a file that the login was made from has changed since.
func (l *Login) Stale() bool { return l.files.changed() }

// Barred returns the file that keeps the user from logging in just now, as while the host boots, or "".
func (l *Login) Barred() string {
	if !l.heedsNologin || l.UID == 0 {
		return ""
	}
	for _, path := range []string{"/run/nologin", "/etc/nologin"} {
		if _, err := os.Stat(l.files.root + path); err == nil {
			return path
		}
	}
	return ""
}
