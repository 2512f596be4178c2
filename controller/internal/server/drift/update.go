package drift

import (
	"cmp"
	"maps"
	"slices"

	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Update is what a job changes in the drift of its saved job.
type Update struct {
	Changed, Gone []store.Drift
	// News names the hosts with a change that the last check did not find.
	News []string
}

// OfCheck is for a job that the check of this name has made. before is all the drift of its saved job.
func (f *Findings) OfCheck(job store.Job, schedule string, before []store.Drift) Update {
	var update Update
	known := map[string]store.Drift{}
	for _, old := range before {
		switch {
		case old.GetSchedule() != schedule:
		case !f.host(old.GetHost()).played && job.GetState() == store.Succeeded:
			update.Gone = append(update.Gone, old) // The check covers it no longer.
		default:
			known[old.GetHost()] = old
		}
	}
	for name, host := range f.hosts {
		if _, have := known[name]; host.played && !have {
			first := &controllerv1.HostDrift{Schedule: schedule, SavedJob: job.GetSavedJob().GetName(), Host: name}
			known[name] = store.Drift{HostDrift: first}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		now := f.standing(job, known[name])
		update.Changed = append(update.Changed, now)
		if hasNews(known[name], now) {
			update.News = append(update.News, name)
		}
	}
	return update
}

// OfRun is for any other job of a saved job. It can only clear drift, on the hosts that it left converged.
func (f *Findings) OfRun(job store.Job, before []store.Drift) Update {
	var update Update
	// In a real run, a task that is always in check mode would keep every host from being cleared.
	changing := !job.GetRequest().GetCheck()
	for _, old := range before {
		if f.whyUnknown(old.GetHost()) == "" && (changing || f.host(old.GetHost()).changes == 0) {
			update.Changed = append(update.Changed, f.clean(job, old))
		}
	}
	return update
}

func (f *Findings) clean(job store.Job, old store.Drift) store.Drift {
	name := old.GetHost()
	return store.Drift{
		HostDrift: &controllerv1.HostDrift{
			Schedule: old.GetSchedule(), SavedJob: old.GetSavedJob(), Host: name,
			State: store.DriftClean, JobId: job.GetId(), Checked: job.GetEnded(),
		},
		Notes: store.DriftNotes{Agents: map[string][]string{name: f.agentsOf(name)}},
	}
}

func (f *Findings) standing(job store.Job, old store.Drift) store.Drift {
	host, now := f.host(old.GetHost()), f.clean(job, old)
	if why := f.whyUnknown(old.GetHost()); why != "" {
		now.State = store.DriftUnknown
		now.Cause = why
		now.Since = old.GetSince()
		now.Tasks = old.GetTasks()
		now.MoreTasks = old.GetMoreTasks()
		now.Notes.Marks = old.Notes.Marks
		maps.Copy(now.Notes.Agents, old.Notes.Agents)
	} else if host.changes > 0 {
		now.State = store.DriftFound
		now.Since = cmp.Or(old.GetSince(), job.GetEnded())
		now.Tasks = host.tasks
		now.MoreTasks = host.changes - uint32(len(host.tasks))
		now.Notes.Marks = slices.Sorted(slices.Values(host.marks))
		for _, task := range host.tasks {
			if delegate := task.GetDelegatedTo(); delegate != "" {
				now.Notes.Agents[delegate] = f.agentsOf(delegate)
			}
		}
	}
	return now
}

func (f *Findings) agentsOf(name string) []string {
	return store.AgentsOf(cmp.Or(f.results[name], &controllerv1.HostResult{Host: name}))
}

func hasNews(old, now store.Drift) bool {
	isNew := func(mark uint64) bool {
		_, known := slices.BinarySearch(old.Notes.Marks, mark)
		return !known
	}
	return now.GetState() == store.DriftFound && (old.GetSince() == nil || slices.ContainsFunc(now.Notes.Marks, isNew))
}
