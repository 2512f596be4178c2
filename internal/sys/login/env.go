package login

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
)

// applyEnv is pam_env.
func (l *Login) applyEnv(m module) {
	l.applyRules(l.files.read(m.arg("conffile", "/etc/security/pam_env.conf")))
	if m.arg("readenv", "1") != "0" {
		l.applyAssignments(l.files.read(m.arg("envfile", "/etc/environment")))
	}
	if m.arg("user_readenv", "0") != "0" {
		before := maps.Clone(l.env)
		l.applyRules(l.files.read(filepath.Join(l.User.Home, m.arg("user_envfile", ".pam_environment")), l.UID))
		for name, value := range l.env {
			if before[name] != value {
				l.private = append(l.private, name)
			}
		}
	}
}

func (l *Login) setAll(entries []string) {
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok {
			l.env[name] = value
		}
	}
}

var assignment = regexp.MustCompile(`^(?:export )?(\w+)(=?)(.*)`)

// applyAssignments reads a file such as /etc/environment, in which nothing is expanded.
func (l *Login) applyAssignments(text string) {
	for _, line := range lines(text) {
		parts := assignment.FindStringSubmatch(line)
		switch {
		case parts == nil:
		case parts[2] != "":
			l.env[parts[1]] = unquote(parts[3])
		case parts[3] == "":
			delete(l.env, parts[1])
		}
	}
}

// unquote drops a quote at the start and then one at the end, whether or not they match.
func unquote(value string) string {
	if strings.IndexAny(value, `"'`) != 0 {
		return value
	}
	value = value[1:]
	if strings.HasSuffix(value, `"`) || strings.HasSuffix(value, `'`) {
		return value[:len(value)-1]
	}
	return value
}

var (
	ruleOption = regexp.MustCompile(`\s(DEFAULT|OVERRIDE)=("[^"]*"|\S*)`)
	reference  = regexp.MustCompile(`\\[$@]|[$@]\{[^}]*\}`)
)

// applyRules reads lines of NAME [DEFAULT=value] [OVERRIDE=value].
func (l *Login) applyRules(text string) {
	for _, line := range lines(text) {
		name := strings.Fields(line)[0]
		if strings.Contains(name, "=") {
			l.applyAssignments(line)
			continue
		}
		options := map[string]string{}
		for _, option := range ruleOption.FindAllStringSubmatch(line, -1) {
			options[option[1]] = option[2]
		}
		value := cmp.Or(l.expand(options["OVERRIDE"]), l.expand(options["DEFAULT"]))
		if value == "" && options["DEFAULT"] == "" {
			delete(l.env, name)
		} else {
			l.env[name] = value
		}
	}
}

func (l *Login) expand(value string) string {
	items := map[string]string{"HOME": l.User.Home, "SHELL": l.User.Shell, "PAM_USER": l.User.Name}
	return reference.ReplaceAllStringFunc(strings.Trim(value, `"`), func(found string) string {
		switch found[0] {
		case '$':
			return l.env[found[2:len(found)-1]]
		case '@':
			return items[found[2:len(found)-1]]
		}
		return found[1:]
	})
}
