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
// on both sides; Drover's is by the job's events. A command's ratio is of wall times. Ansible is stopped
// after four seconds (two at the larger size) or twice Drover's time, whichever is longer, and its
// figures are then lower bounds. Where a larger run would be stopped, the usual one may serve as its bound.
//
// A row is marked SLOWER if its ratio is below 1, or if any of the three commands took longer than
// Ansible's tasks and start-up together. It is marked GROWS if any command or task took over 20 times
// as long at the larger size.
package width
