// Package lockout recognises the tasks that would stop, disable or remove a host's agent.
// It guards against mistakes, and not against a script that hides what it does.
package lockout

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/py/pyglob"
)

const (
	agent = "drover-agent"

	stop    = "stop " + agent
	disable = "disable " + agent
	mask    = "mask " + agent
	remove  = "remove " + agent
)

// agentFiles are those that the packaged agent can't start without.
var agentFiles = []string{
	"/usr/bin/drover-agent", "/etc/drover", "/etc/drover/identity", "/lib/systemd/system/drover-agent.service",
	"/usr/lib/systemd/system/drover-agent.service", "/etc/systemd/system/multi-user.target.wants/drover-agent.service",
}

// Harm says what a module with those arguments would do to the agent, or returns "".
func Harm(module string, args *value.Dict) string {
	switch module[strings.LastIndexByte(module, '.')+1:] {
	case "service", "systemd", "systemd_service", "sysvinit":
		return harmToService(args)
	case "package", "apt", "dnf", "dnf5", "yum", "zypper", "apk", "pacman":
		if has(args, "state", "absent", "removed") && slices.ContainsFunc(texts(args, "name", "pkg", "package"), isAgent) {
			return remove
		}
	case "file":
		if has(args, "state", "absent") && slices.ContainsFunc(texts(args, "path", "dest", "name"), isAgentFile) {
			return remove
		}
	case "command", "shell", "raw":
		return harmByScript(strings.Join(texts(args, "cmd", "argv", playbook.RawParams), " "))
	}
	return ""
}

// texts gathers the arguments of those names, and the items of any that are lists.
func texts(args *value.Dict, names ...string) (all []string) {
	for _, name := range names {
		given := args.Value(name)
		if items, isList := value.Sequence(given); isList {
			for _, item := range items {
				all = append(all, value.Str(item))
			}
		} else if given != nil {
			all = append(all, value.Str(given))
		}
	}
	return all
}

func has(args *value.Dict, name string, values ...string) bool {
	given := args.Value(name)
	return given != nil && slices.Contains(values, strings.ToLower(value.Str(given)))
}

// isAgent takes the names of packages or units, which may be patterns, have versions, or be joined by commas.
func isAgent(names string) bool {
	for name := range strings.SplitSeq(names, ",") {
		name = strings.TrimSpace(name)
		if end := strings.IndexAny(name, "=:<> "); end >= 0 {
			name = name[:end]
		}
		if pyglob.Match(strings.TrimSuffix(name, ".service"), agent) {
			return true
		}
	}
	return false
}

func isAgentFile(name string) bool { return slices.Contains(agentFiles, path.Clean(name)) }

func harmToService(args *value.Dict) string {
	switch {
	case !slices.ContainsFunc(texts(args, "name", "service", "unit"), isAgent) || has(args, "scope", "user", "global"):
		return ""
	case has(args, "state", "stopped"):
		return stop
	case has(args, "masked", "true", "yes", "on", "y", "t", "1"):
		return mask
	case has(args, "enabled", "false", "no", "off", "n", "f", "0"):
		return disable
	}
	return ""
}

var commandEnd = regexp.MustCompile(`[;&|\n()]`)

// harmByScript goes through a script's commands in order, since a later one may start what an earlier one stopped.
func harmByScript(script string) string {
	if !strings.Contains(script, "drover") {
		return ""
	}
	done := map[string]bool{}
	script = strings.NewReplacer("\\\n", " ", `"`, "", "'", "").Replace(script)
	for _, command := range commandEnd.Split(script, -1) {
		noteCommand(strings.Fields(command), done)
	}
	for _, harm := range []string{remove, mask, stop, disable} {
		if done[harm] {
			return harm
		}
	}
	return ""
}

// wrappers run the command that follows them.
var wrappers = []string{"sudo", "env", "exec", "nohup", "sh", "bash", "if", "then", "else", "do", "{", "!"}

func noteCommand(words []string, done map[string]bool) {
	program := slices.IndexFunc(words, func(word string) bool {
		return !slices.Contains(wrappers, path.Base(word)) && word[0] != '-' && !strings.Contains(word, "=")
	})
	if program < 0 {
		return
	}
	args := words[program+1:]
	says := func(verbs ...string) bool {
		return slices.ContainsFunc(args, func(word string) bool { return slices.Contains(verbs, word) })
	}
	named := slices.ContainsFunc(args, isAgent)
	switch path.Base(words[program]) {
	case "systemctl", "service", "invoke-rc.d", "update-rc.d", "chkconfig":
		if !named {
			return
		}
		off, on := says("disable", "mask", "off"), says("enable", "reenable", "on")
		done[mask] = says("mask") || done[mask] && !says("unmask")
		done[disable] = says("disable", "off") || done[disable] && !on
		done[stop] = says("stop") || off && says("--now") || done[stop] && !says("start", "restart") && (!on || !says("--now"))
	case "apt", "apt-get", "aptitude", "dpkg", "dnf", "yum", "zypper", "rpm":
		if named {
			removes := says("remove", "purge", "autoremove", "autopurge", "erase", "rm", "--remove", "--purge", "--erase", "-r", "-P", "-e")
			done[remove] = removes || done[remove] && !says("install")
		}
	case "rm":
		done[remove] = done[remove] || slices.ContainsFunc(args, isAgentFile)
	}
}
