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
	commandPrefixes = []string{
		"sudo", "doas", "nohup", "exec", "env", "setsid", "systemd-run", "timeout", "nice", "command", "sh", "bash",
		"if", "then", "else", "do", "{", "!",
	}
	powerCommands = []string{"reboot", "shutdown", "poweroff", "halt", "init", "telinit"}
	powerVerbs    = []string{"reboot", "soft-reboot", "kexec", "poweroff", "halt", "isolate"}
	// stoppingVerbs count after any program, since each service has a tool of its own.
	stoppingVerbs = []string{"restart", "try-restart", "reload-or-restart", "condrestart", "force-reload", "stop", "kill", "down"}
	textCommands  = []string{"echo", "printf", "grep", "test", "logger"}
)

// commandStopsService recognises the usual ways to reboot or to stop a service from a command line.
func commandStopsService(arg Arguments) bool {
	line := arg(FreeFormArg) + "\n" + arg("cmd") + "\n" + arg("argv")
	for command := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(";&|\n(`", r) }) {
		words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\"'[],)", r) })
		start := slices.IndexFunc(words, namesProgram)
		if start < 0 {
			continue
		}
		program, rest := path.Base(words[start]), words[start+1:]
		has := func(verbs []string) bool {
			return slices.ContainsFunc(rest, func(word string) bool { return slices.Contains(verbs, word) })
		}
		switch {
		case program[0] == '#' || slices.Contains(textCommands, program):
		case slices.Contains(powerCommands, program), has(stoppingVerbs), program == "systemctl" && has(powerVerbs):
			return true
		}
	}
	return false
}

// namesProgram passes over what may come before a program: a prefix, its options and numbers, and assignments.
func namesProgram(word string) bool {
	isNumber := '0' <= word[0] && word[0] <= '9'
	return word[0] != '-' && !isNumber && !strings.Contains(word, "=") && !slices.Contains(commandPrefixes, path.Base(word))
}
