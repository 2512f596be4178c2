package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// listedTasks is how many of a host's tasks its row names.
const listedTasks = 3

func driftPath(savedJob, show string) string {
	query := url.Values{}
	if savedJob != "" {
		query.Set("job", savedJob)
	}
	if show != "" {
		query.Set("show", show)
	}
	return (&url.URL{Path: "/drift", RawQuery: query.Encode()}).String()
}

// driftRow is how one host stands against one check.
type driftRow struct {
	*controllerv1.HostDrift
	badge
}

func describeDrift(host *controllerv1.HostDrift) driftRow {
	switch host.GetState() {
	case store.DriftFound:
		return driftRow{host, badge{"would change", "drifted"}}
	case store.DriftClean:
		return driftRow{host, badge{"ok", "clean"}}
	}
	return driftRow{host, badge{"asking", "unknown"}}
}

// Summary names the first tasks that would change the host.
func (r driftRow) Summary() string {
	var names []string
	more := int(r.GetMoreTasks())
	for _, t := range r.GetTasks() {
		switch {
		case slices.Contains(names, t.GetName()):
		case len(names) < listedTasks:
			names = append(names, t.GetName())
		default:
			more++
		}
	}
	if more > 0 && len(names) > 0 {
		names = append(names, fmt.Sprint("and ", more, " more"))
	} else if more > 0 {
		return diag.Count(more, "change")
	}
	return strings.Join(names, ", ")
}

// Changes gives the host's own.
func (r driftRow) Changes() (changes []change) {
	for _, t := range r.GetTasks() {
		shown := newChange(t, t.Item)
		shown.DiffCut = t.GetDiffCut()
		changes = append(changes, shown)
	}
	return changes
}

// sharedChanges has each distinct change once, with its hosts, and counts those that the rows have no room for.
func sharedChanges(rows []driftRow) (changes []change, leftOut int) {
	known := map[string]int{}
	for _, row := range rows {
		leftOut += int(row.GetMoreTasks())
		for i, shown := range row.Changes() {
			key := fmt.Sprintf("%q", []string{shown.Name, shown.Place, shown.DelegatedTo, row.GetTasks()[i].GetItem(), likeness(shown.Diff, row.GetHost())})
			at, seen := known[key]
			if !seen {
				at = len(changes)
				known[key] = at
				changes = append(changes, shown)
			}
			if hosts := changes[at].Hosts; len(hosts) == 0 || hosts[len(hosts)-1] != row.GetHost() { // Two checks may find the same.
				changes[at].Hosts = append(hosts, row.GetHost())
			}
		}
	}
	return changes, leftOut
}

// likeness is the same for diffs that differ only by the host's own name in a path.
func likeness(diff []diffPart, host string) string {
	var text strings.Builder
	for _, part := range diff {
		if part.Kind == "header" {
			part.Text = report.WithoutHost(part.Text, host)
		}
		text.WriteString(part.Text)
	}
	return text.String()
}

func (s *Site) driftPage(v *visit) error {
	query := v.URL.Query()
	req := &controllerv1.ListDriftRequest{SavedJob: query.Get("job"), Host: query.Get("host"), WithClean: true}
	hosts, err := s.Service.Drift(v.Context(), v.caller, req)
	if err != nil {
		return err
	}
	sortByName(hosts, (*controllerv1.HostDrift).GetHost)
	var all []driftRow
	byState := map[string][]driftRow{}
	for _, host := range hosts {
		row := describeDrift(host)
		all = append(all, row)
		byState[row.Words] = append(byState[row.Words], row)
	}
	if req.GetHost() != "" {
		return render(v, http.StatusOK, "drifted", "Drift of "+req.GetHost(), all)
	}
	view := struct {
		SavedJob, Show string
		Checked        bool
		Counts         map[string]int
		Rows           []driftRow
		Changes        []change
		LeftOut        int
	}{SavedJob: req.GetSavedJob(), Show: cmp.Or(query.Get("show"), "drifted"), Checked: len(all) > 0, Counts: map[string]int{}}
	for state, rows := range byState {
		view.Counts[state] = len(slices.CompactFunc(slices.Clone(rows), func(a, b driftRow) bool { return a.GetHost() == b.GetHost() }))
	}
	switch view.Show {
	case "drifted", "unknown", "clean":
		view.Rows = byState[view.Show]
	case "changes":
		view.Changes, view.LeftOut = sharedChanges(byState["drifted"])
	default:
		return invalid("this page shows drifted, changes, unknown or clean, not %.80q", view.Show)
	}
	return render(v, http.StatusOK, "drift", "Drift", view)
}
