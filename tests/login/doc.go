// Package login tests that a task gets what Ansible's would over sshd and sudo, on a booted root.
package login
