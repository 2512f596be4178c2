// Package sshargs reads, from the options that a project gives ssh, what matters without it.
package sshargs

import (
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/py/shlex"
)

// Proxy is a ProxyJump or a ProxyCommand.
type Proxy struct {
	// Name is the option and where it leads, for messages. It holds none of a command's arguments, which may be secret.
	Name string
	// Hosts are those that are jumped through, the nearest first. There are none if a command is not ssh.
	Hosts []string
}

// flagsWithValue are the letters of ssh's flags that take a value.
const flagsWithValue = "BDEFIJLOPQRSWbceilmopw"

type flag struct {
	letter byte
	value  string
}

// ProxyOf finds the proxy in ssh's arguments. As for ssh, the first option that sets one counts.
// Its Name is empty if there is none.
func ProxyOf(arguments string) Proxy {
	if !strings.Contains(arguments, "J") && !strings.Contains(strings.ToLower(arguments), "proxy") {
		return Proxy{}
	}
	words, _ := shlex.Split(arguments) // Ssh would not start with those that can't be split.
	flags, _ := parse(words)
	return proxyIn(flags)
}

func proxyIn(flags []flag) Proxy {
	for _, f := range flags {
		option, value := f.option()
		switch {
		case option != "proxyjump" && option != "proxycommand":
		case strings.EqualFold(value, "none"), value == "":
			return Proxy{}
		case option == "proxyjump":
			return jump(value)
		default:
			return command(value)
		}
	}
	return Proxy{}
}

// option gives the lower-case name of the option that a flag sets, and its value.
func (f flag) option() (name, value string) {
	if f.letter == 'J' {
		return "proxyjump", f.value
	}
	text := strings.TrimSpace(f.value)
	end := strings.IndexAny(text, "= \t")
	if f.letter != 'o' || end < 0 {
		return "", ""
	}
	return strings.ToLower(text[:end]), strings.TrimLeft(text[end:], "= \t")
}

func jump(list string) Proxy {
	var hosts []string
	for destination := range strings.SplitSeq(strings.Trim(list, `"`), ",") {
		hosts = append(hosts, hostOf(strings.TrimSpace(destination)))
	}
	return Proxy{Name: "ProxyJump " + strings.Join(hosts, ","), Hosts: hosts}
}

func command(line string) Proxy {
	words, _ := shlex.Split(line)
	words = slices.DeleteFunc(words, func(word string) bool { return word == "exec" })
	// It may follow a wrapper, such as sshpass.
	ssh := slices.IndexFunc(words, func(word string) bool { return filepath.Base(word) == "ssh" })
	flags, operands := parse(words[ssh+1:])
	if ssh < 0 || len(operands) == 0 {
		program := ""
		if len(words) > 0 && !strings.Contains(words[0], "=") {
			program = " " + filepath.Base(words[0])
		}
		return Proxy{Name: "ProxyCommand" + program}
	}
	host := hostOf(operands[0])
	return Proxy{Name: "ProxyCommand ssh " + host, Hosts: append(proxyIn(flags).Hosts, host)}
}

// parse splits ssh's arguments into its flags, and the rest that are no flags.
func parse(words []string) (flags []flag, operands []string) {
	for i := 0; i < len(words); i++ {
		word := words[i]
		if !strings.HasPrefix(word, "-") {
			operands = append(operands, word)
			continue
		}
		at := strings.IndexAny(word, flagsWithValue)
		switches := word[1:]
		if at >= 0 {
			switches = word[1:at]
		}
		for _, letter := range []byte(switches) {
			flags = append(flags, flag{letter: letter})
		}
		if at < 0 {
			continue
		}
		value := word[at+1:]
		if value == "" && i+1 < len(words) {
			i++
			value = words[i]
		}
		flags = append(flags, flag{word[at], value})
	}
	return flags, operands
}

// hostOf reads [ssh://][USER@]HOST[:PORT].
func hostOf(destination string) string {
	destination = strings.TrimPrefix(destination, "ssh://")
	destination = destination[strings.LastIndexByte(destination, '@')+1:]
	if host, _, err := net.SplitHostPort(destination); err == nil {
		return host
	}
	return strings.Trim(destination, "[]")
}
