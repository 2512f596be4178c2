package login

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// module is one line of a PAM stack.
type module struct {
	kind string // auth, account or session.
	name string // Without its folder and .so.
	args []string
}

// arg returns the value of the last name=value, or else fallback.
func (m module) arg(name, fallback string) string {
	for _, arg := range slices.Backward(m.args) {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return fallback
}

type stack []module

func (s stack) has(name string) bool {
	return slices.ContainsFunc(s, func(m module) bool { return m.name == name })
}

// needsPAM leaves out pam_access and pam_time, whose rules for sshd and for an origin su can't try.
func (s stack) needsPAM() bool {
	return slices.ContainsFunc([]string{"pam_sss", "pam_ldap", "pam_winbind", "pam_krb5", "pam_mkhomedir", "pam_oddjob_mkhomedir"}, s.has)
}

// loginStack is sshd's. Where that has been removed, it is the console's, or what most hosts have.
func (f *files) loginStack() stack {
	for _, service := range []string{"sshd", "login", "su-l", "su"} {
		if found := f.stack(service); found != nil {
			return found
		}
	}
	return stack{
		{kind: "session", name: "pam_limits"},
		{kind: "session", name: "pam_env"},
		{kind: "session", name: "pam_env", args: []string{"envfile=/etc/default/locale"}},
	}
}

// stack returns a service's modules, or nil if the host has no such service.
func (f *files) stack(service string) stack { return f.include(service, "", 0) }

var stackLine = regexp.MustCompile(`^-?(\w+)\s+(\[[^\]]*\]|\S+)\s+(\S+)(.*)`)

// include reads a file's modules of one kind, or of all.
func (f *files) include(name, only string, depth int) stack {
	paths := []string{"/etc/pam.d/" + name, "/usr/lib/pam.d/" + name}
	if filepath.IsAbs(name) {
		paths = []string{name}
	}
	i := slices.IndexFunc(paths, f.exists)
	if i < 0 || depth > maxIncludeDepth {
		return nil
	}
	var found stack
	for _, line := range lines(f.read(paths[i])) {
		if other, ok := strings.CutPrefix(line, "@include"); ok {
			found = append(found, f.include(strings.TrimSpace(other), only, depth+1)...)
			continue
		}
		parts := stackLine.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		kind, control, path := strings.ToLower(parts[1]), parts[2], parts[3]
		switch {
		case kind == "password" || only != "" && kind != only:
		case control == "include" || control == "substack":
			found = append(found, f.include(path, kind, depth+1)...)
		default:
			found = append(found, module{kind, strings.TrimSuffix(filepath.Base(path), ".so"), strings.Fields(parts[4])})
		}
	}
	return found
}
