// Package bootroot boots throw-away Debian hosts under real systemd, for tests that
// change packages, users, services or mounts. It needs Linux, root and debootstrap.
//
// Each host is an overlay on a root that is built once and kept in the user's cache
// folder. The hosts and the controller share a network of their own, with no route out.
//
//	host := bootroot.Start(t, bootroot.Options{Repository: []string{"nginx-light"}})
//	out := host.Play(`
//	- hosts: all
//	  tasks:
//	    - apt: {name: nginx-light}
//	`)
//	host.Run("systemctl is-active nginx")
package bootroot
