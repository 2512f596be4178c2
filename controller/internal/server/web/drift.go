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
	switch listed := strings.Join(names, ", "); {
	case more == 0:
		return listed
	case listed == "":
		return diag.Count(more, "change")
	default:
		return fmt.Sprint(listed, " and ", more, " more")
	}
}

func driftedChange(t *controllerv1.DriftedTask) change {
	shown := newChange(t, t.Item)
	shown.DiffCut = t.GetDiffCut()
	return shown
}

// Changes gives the host's own.
func (r driftRow) Changes() (changes []change) {
	for _, t := range r.GetTasks() {
		changes = append(changes, driftedChange(t))
	}
	return changes
}

// sharedChanges has each distinct change once, with its hosts, and counts those that the rows had no room for.
// The rows of one host must be together.
func sharedChanges(rows []driftRow) (changes []change, leftOut int) {
	type likeness struct{ name, place, delegate, item, diff string }
	known := map[likeness]int{}
	for _, row := range rows {
		host := row.GetHost()
		leftOut += int(row.GetMoreTasks())
		for _, t := range row.GetTasks() {
			key := likeness{t.GetName(), place(t.GetPosition()), t.GetDelegatedTo(), t.GetItem(), report.WithAnyHost(t.GetDiff(), host)}
			at, seen := known[key]
			if !seen {
				at = len(changes)
				known[key] = at
				changes = append(changes, driftedChange(t))
			}
			shared := &changes[at]
			if seen && shared.Hosts[len(shared.Hosts)-1] == host { // Two checks have found the same.
				continue
			}
			shared.Hosts = append(shared.Hosts, host)
			if len(shared.Hosts) == 2 {
				shared.Diff = splitDiff(key.diff)
			}
		}
	}
	return changes, leftOut
}

// countHosts counts a host once, however many checks have a row for it.
func countHosts(rows []driftRow) int {
	return len(slices.CompactFunc(slices.Clone(rows), func(a, b driftRow) bool { return a.GetHost() == b.GetHost() }))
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
		view.Counts[state] = countHosts(rows)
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
