// Package width times every native module, each family of filters, tests and lookups, each inventory
// format and the commands, at a usual size and at ten times that, beside Ansible.
//
//	make bench BENCH=width CASES='filters/|lineinfile'
//
// Each file in cases is a family. Tasks run on a throw-away booted root, so the suite needs what
// tests/bootroot needs, and ssh, rsync and Ansible with ansible.posix and community.general.
//
// Drover runs each playbook case as a whole command, three times: by itself, with --server, and from
// a program that uses the Go client. Ansible runs a family's playbooks in one command, over SSH with
// pipelining and a kept connection. So the ratio is of the time from a case's first task to its end,
// on both sides. A command's ratio is of wall times. Ansible is stopped after two seconds or twice
// Drover's time, whichever is longer, and its figures then read "more than".
package width
