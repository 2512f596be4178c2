// Package packages tests what a comparison with Ansible can't show: how apt behaves beside cancels, locks and other managers.
package packages
