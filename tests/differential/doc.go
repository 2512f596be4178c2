// Package differential runs the same tasks under real Ansible and under Drover, on
// twin throw-away hosts, and compares what they return and what they leave behind.
//
// Each YAML file below testdata is a Case, with one pair of hosts and one run of each tool:
//
//	packages: [cron]
//	paths: [/etc/cron.d]
//	tasks:
//	  - cron: {name: a, job: /bin/true, user: root, cron_file: a}
//	  - cron: {name: a}
//	    compare: {fails: true}
//
// Each task runs in check mode, then for real, then again.
//
// Ansible is by far the slower side. While working on a module, set
// DROVER_DIFFERENTIAL_CACHE to a folder: Ansible's answers are kept there until the case changes.
package differential
