package system

import (
	"os"
	"path/filepath"
	"strings"
)

// The folders in which an administrator enables, masks and replaces units.
const unitsInEtc, unitsInRun = "/etc/systemd/system", "/run/systemd/system"

// serviceFile is the name of the unit's file, if it is a plain service of the system.
func (u *unit) serviceFile() string {
	name := strings.TrimSuffix(u.Name, ".service")
	if u.Scope != "system" || strings.ContainsAny(name, `./@\`) {
		return ""
	}
	return name + ".service"
}

// enablingLink returns a link by which a target wants the service, if there is one.
func (u *unit) enablingLink() string {
	file := u.serviceFile()
	links, _ := filepath.Glob(filepath.Join(unitsInEtc, "*.wants", file)) // check has refused patterns.
	if file == "" || len(links) == 0 {
		return ""
	}
	return links[0]
}

// isStillEnabled reports whether systemd remembers the service as enabled, and its files still agree.
// That is the usual case on a host that is as it should be, and it spares asking systemctl.
func (u *unit) isStillEnabled(link string) bool {
	file := u.serviceFile()
	if u.status.Get("UnitFileState") != "enabled" || u.status.Get("Id") != file || u.status.Get("NeedDaemonReload") != "no" {
		return false
	}
	path, _ := u.status.Get("FragmentPath").(string)
	loaded, err := os.Lstat(path)
	if err != nil || !loaded.Mode().IsRegular() || loaded.Size() == 0 {
		return false
	}
	for _, dir := range []string{unitsInEtc, unitsInRun} {
		if other, err := os.Lstat(filepath.Join(dir, file)); err == nil && !os.SameFile(other, loaded) {
			return false
		}
	}
	linked, err := os.Stat(link)
	return err == nil && os.SameFile(linked, loaded)
}
