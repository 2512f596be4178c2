package spec

import (
	"path"
	"slices"
	"strings"
)

// JobStatusModule is the module that reports on a background job.
const JobStatusModule = "async_status"

// GatherFacts describes gather_facts, which runs each of the facts_modules. It takes setup's parameters, and theirs.
var GatherFacts = &Module{Name: "gather_facts", Args: Setup{}, PassesOn: true, GathersFacts: true, ReadOnly: true}

// Arguments gives a task's argument as text, which is empty if the task lacks it.
type Arguments func(name string) string

// Foreign describes a module that Drover has no schema for. All that is known of it is its
// name, and Ansible's conventions for arguments.
func Foreign(name string) *Module {
	module := &Module{Name: name, Disruptive: stopsService}
	switch name[strings.LastIndex(name, ".")+1:] {
	case "reboot", "shutdown":
		module.Disruptive = always
	}
	return module
}

func always(Arguments) bool { return true }

// stopsService holds for the states by which service managers' modules stop what they manage.
func stopsService(arg Arguments) bool {
	switch arg("state") {
	case "restarted", "stopped", "killed", "rebooted":
		return true
	}
	restart, _ := Bool(arg("restart"))
	return restart
}

var (
	// commandPrefixes run the command that follows them.
	commandPrefixes = []string{"sudo", "nohup", "exec", "env", "setsid", "systemd-run", "sh", "bash", "then", "else", "do"}
	powerCommands   = []string{"reboot", "shutdown", "poweroff", "halt"}
	serviceCommands = []string{"systemctl", "service", "invoke-rc.d", "rc-service", "supervisorctl", "sv"}
	stoppingVerbs   = []string{
		"restart", "try-restart", "reload-or-restart", "condrestart", "force-reload", "stop", "kill",
		"reboot", "soft-reboot", "kexec", "poweroff", "halt",
	}
)

// commandStopsService recognises the usual ways to reboot or to stop a service from a command line.
func commandStopsService(arg Arguments) bool {
	line := arg(FreeFormArg) + "\n" + arg("cmd") + "\n" + arg("argv")
	for command := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(";&|\n(`", r) }) {
		words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\"'[],)", r) })
		for len(words) > 0 && (slices.Contains(commandPrefixes, path.Base(words[0])) || words[0][0] == '-') {
			words = words[1:]
		}
		if len(words) == 0 {
			continue
		}
		program := path.Base(words[0])
		if slices.Contains(powerCommands, program) {
			return true
		}
		managesServices := slices.Contains(serviceCommands, program) || strings.HasPrefix(words[0], "/etc/init.d/")
		if managesServices && slices.ContainsFunc(words[1:], func(word string) bool { return slices.Contains(stoppingVerbs, word) }) {
			return true
		}
	}
	return false
}
