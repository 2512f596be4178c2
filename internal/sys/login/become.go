package login

import (
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sys/account"
)

// Switch is a way to change user. The zero value is plain sudo.
type Switch struct {
	Su      bool // As su does it.
	KeepEnv bool // sudo -E.
	GoHome  bool // sudo -i, or su -.
}

// Become changes to another user, as the host's files are now.
func (l *Login) Become(user account.User, how Switch) *Login {
	next := newLogin(&files{root: l.files.root}, user)
	next.Umask = l.Umask
	next.Priority = l.Priority
	if !how.GoHome {
		next.Dir = l.Dir
	}
	if how.Su {
		next.su(l, how)
	} else {
		next.sudo(l, how)
	}
	return next.finish()
}

func (l *Login) su(from *Login, how Switch) {
	service := "su-l"
	if !how.GoHome {
		service = "su"
		maps.Copy(l.env, from.env)
		maps.DeleteFunc(l.env, func(name, _ string) bool { return slices.Contains(from.private, name) && name != "PATH" })
		l.nameUser()
	}
	delete(l.env, "XDG_RUNTIME_DIR")
	delete(l.env, "DBUS_SESSION_BUS_ADDRESS")
	stack := l.files.stack(service)
	if stack == nil {
		stack = l.files.loginStack()
	}
	l.apply(stack)
}

func (l *Login) sudo(from *Login, how Switch) {
	rules := sudoers{keep: slices.Clone(keptBySudo), umask: defaultUmask}
	rules.read(l.files, from, "/etc/sudoers", 0)
	stack := l.files.stack("sudo")
	if stack == nil { // With no sudo to follow, the user gets what their own login would.
		stack = l.files.loginStack()
	}
	l.apply(stack)
	for name, value := range from.env {
		if rules.keeps(name) || how.KeepEnv && !strings.HasPrefix(name, "LD_") && !slices.Contains(from.private, name) {
			l.env[name] = value
		}
	}
	l.nameUser()
	if rules.securePath != "" {
		l.env["PATH"] = rules.securePath
	}
	l.env["SUDO_USER"] = from.User.Name
	l.env["SUDO_UID"] = strconv.FormatUint(uint64(from.UID), 10)
	l.env["SUDO_GID"] = strconv.FormatUint(uint64(from.GID), 10)
	switch {
	case rules.umask == 0o777, stack.has("pam_umask") && !rules.umaskSet:
	case rules.umaskOverride:
		l.Umask = rules.umask
	default:
		l.Umask = from.Umask | rules.umask
	}
}

// keptBySudo are the variables that sudo passes on unless it is told otherwise.
var keptBySudo = []string{
	"COLORS", "COLORTERM", "DISPLAY", "HOSTNAME", "KRB5CCNAME", "LANG", "LANGUAGE", "LC_*", "LINGUAS", "LS_COLORS",
	"PATH", "PS1", "PS2", "TERM", "TZ", "XAUTHORITY", "XAUTHORIZATION", "XDG_CURRENT_DESKTOP",
}

// sudoers is what the Defaults lines say of a command's surroundings.
type sudoers struct {
	keep                    []string
	keepAll                 bool
	securePath              string
	umask                   uint32
	umaskSet, umaskOverride bool
}

func (s *sudoers) keeps(name string) bool {
	return s.keepAll || slices.ContainsFunc(s.keep, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

var (
	sudoersInclude  = regexp.MustCompile(`(?m)^#(include(dir)?\s)`)
	sudoersDefaults = regexp.MustCompile(`^Defaults(?::(\S+))?\s(.*)`)
	sudoersSetting  = regexp.MustCompile(`(!?\w+)(?:\s*([-+]?=)\s*("[^"]*"|[^,\s]*))?`)
)

func (s *sudoers) read(f *files, from *Login, file string, depth int) {
	if depth > maxIncludeDepth {
		return
	}
	for _, line := range lines(sudoersInclude.ReplaceAllString(f.read(file), "@$1")) {
		fields := strings.Fields(line)
		other := fields[len(fields)-1]
		if !filepath.IsAbs(other) {
			other = filepath.Join(filepath.Dir(file), other)
		}
		switch defaults := sudoersDefaults.FindStringSubmatch(line); {
		case fields[0] == "@include":
			s.read(f, from, other, depth+1)
		case fields[0] == "@includedir":
			for _, each := range f.list(other) {
				if !strings.HasSuffix(each, "~") && !strings.Contains(filepath.Base(each), ".") {
					s.read(f, from, each, depth+1)
				}
			}
		case defaults != nil && (defaults[1] == "" || slices.ContainsFunc(strings.Split(defaults[1], ","), from.isNamedBy)):
			for _, setting := range sudoersSetting.FindAllStringSubmatch(defaults[2], -1) {
				s.set(setting[1], setting[2], strings.Trim(setting[3], `"`))
			}
		}
	}
}

func (l *Login) isNamedBy(name string) bool {
	group, isGroup := strings.CutPrefix(name, "%")
	return name == "ALL" || name == l.User.Name || isGroup && l.inGroup(group)
}

func (s *sudoers) set(name, operator, value string) {
	switch name {
	case "env_keep", "env_check":
		names := strings.Fields(value)
		if operator == "-=" {
			s.keep = slices.DeleteFunc(s.keep, func(kept string) bool { return slices.Contains(names, kept) })
		} else {
			s.keep = append(s.keep, names...)
		}
	case "env_reset", "!env_reset":
		s.keepAll = name[0] == '!'
	case "secure_path", "!secure_path":
		s.securePath = value
	case "umask":
		if mask, ok := parseUmask(value); ok {
			s.umask = mask
			s.umaskSet = true
		}
	case "!umask":
		s.umask = 0o777
	case "umask_override", "!umask_override":
		s.umaskOverride = name[0] != '!'
	}
}
