// Package system tests what the system modules promise beyond Ansible's behaviour, on a throw-away host.
package system
