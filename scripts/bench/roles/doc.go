// Package roles times roles that you have fetched, on two converged hosts, beside Mitogen and Ansible.
//
//	make bench BENCH=roles ROLES=~/roles SETS='security,nginx,git,pip redis' DELAYS='0 50' PEER_RUNS=1
//
// The hosts are throw-away booted roots, so the suite needs what tests/bootroot needs, and ssh and Ansible.
// They have no route out. Beside the roles, the folder may hold two files:
//
//	packages.txt   the Debian packages that the roles install; the roots are built with them once, and cached
//	vars.yml       extra variables
//
// Each of SETS is one play of the roles that it names, and by default each role is a set. Drover converges the
// hosts first. Every tool then logs in as an ordinary user, gathers facts and becomes root. At each round trip in
// DELAYS, in ms, agents and sshd are behind the same forwarder. At 0 there is none, and pipelined Ansible is timed too.
// A run that fails ends the suite, and a row says so if Drover and its peer differ in what they changed.
//
// A figure is the median of RUNS runs of Drover, or of PEER_RUNS runs of a peer. Each opens its connections anew.
package roles
