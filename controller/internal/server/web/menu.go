package web

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/server/access"
)

type menuItem struct {
	Label, Path string
	Current     bool
}

// menuFor leaves out the pages that would have nothing for the caller.
func menuFor(c *access.Caller, page string) (menu []menuItem) {
	add := func(label, path string, useful bool, pages ...string) {
		if current := slices.Contains(pages, page); useful || current {
			menu = append(menu, menuItem{label, path, current})
		}
	}
	views := c.May(access.View, access.Cancel, access.Answer, access.Approve)
	add("Jobs", "/jobs", true, "jobs")
	add("Saved jobs", savedPath, views || c.May(access.Launch, access.Manage), "saved", "launch")
	add("Approvals", "/plans", c.May(access.Approve, access.Plan), "plans", "plan")
	add("Drift", "/drift", views, "drift", "drifted")
	add("Hosts", "/hosts", c.May(access.Hosts, access.Plan, access.Run), "hosts")
	return menu
}

// onlyLaunches says that the caller comes for the saved jobs.
func onlyLaunches(c *access.Caller) bool {
	return c.May(access.Launch) && !c.May(access.View, access.Cancel, access.Approve, access.Plan, access.Run)
}
