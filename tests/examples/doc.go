// Package examples runs the playbooks in examples/ on throw-away hosts.
package examples
