package store

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// How a host has done in a job.
const (
	HostNotReached  = controllerv1.HostOutcome_HOST_OUTCOME_NOT_REACHED
	HostUnfinished  = controllerv1.HostOutcome_HOST_OUTCOME_UNFINISHED
	HostOK          = controllerv1.HostOutcome_HOST_OUTCOME_OK
	HostChanged     = controllerv1.HostOutcome_HOST_OUTCOME_CHANGED
	HostWouldChange = controllerv1.HostOutcome_HOST_OUTCOME_WOULD_CHANGE
	HostFailed      = controllerv1.HostOutcome_HOST_OUTCOME_FAILED
	HostUnreachable = controllerv1.HostOutcome_HOST_OUTCOME_UNREACHABLE
)

// Localhost is the server itself as a task's delegate, which makes it none of the job's hosts.
const Localhost = "localhost"

// Bounds on what a job, which is not trusted, can make a Tally hold.
const maxTallied, maxHostName, maxAgents = 200_000, 1024, 16

// Tally works out from a job's events how each host has done. It is not safe for concurrent use.
type Tally struct {
	// Planning says that the job only tries its tasks, which its events do not tell.
	Planning bool

	hosts map[string]*controllerv1.HostResult
	// agents holds all that each name has stood for, itself included.
	agents map[string][]string
	// unsaved are the hosts that have changed since the last Take.
	unsaved map[string]bool
	urgent  bool
	// checking has the tasks that are in check mode, and predicted counts the changes that they gave each host.
	checking  map[uint32]bool
	predicted map[string]uint32

	played, matched, ended bool
}

// Progress is what a Tally has learnt since it was last asked.
type Progress struct {
	Results       []*controllerv1.HostResult
	MatchedNoHost bool
}

// NewTally starts with no hosts.
func NewTally() *Tally {
	return &Tally{
		hosts: map[string]*controllerv1.HostResult{}, agents: map[string][]string{}, unsaved: map[string]bool{},
		checking: map[uint32]bool{}, predicted: map[string]uint32{},
	}
}

// Urgent says that Take has what must be stored with the events so far: the end, or hosts, by which access is decided.
func (t *Tally) Urgent() bool { return t.urgent }

// Take gives what has changed.
func (t *Tally) Take() Progress {
	p := Progress{MatchedNoHost: t.ended && t.played && !t.matched}
	for _, name := range slices.Sorted(maps.Keys(t.unsaved)) {
		p.Results = append(p.Results, proto.CloneOf(t.hosts[name]))
	}
	clear(t.unsaved)
	t.urgent = false
	return p
}

// Expect notes a host that the job is to work on, and the agent that its name stands for.
func (t *Tally) Expect(name, agent string) {
	result := t.host(name)
	agents := t.agents[name]
	if t.hosts[name] == nil || len(agent) > maxHostName || len(agents) >= maxAgents || slices.Contains(agents, agent) {
		return
	}
	t.agents[name] = append(agents, agent)
	if len(agents) == 0 && agent == name {
		return
	}
	result.Agents = t.agents[name]
	t.urgent = true
	t.touch(name)
}

// AgentsOf gives the names by which access rules know a host.
func AgentsOf(result *controllerv1.HostResult) []string {
	if len(result.GetAgents()) == 0 {
		return []string{result.GetHost()}
	}
	return result.GetAgents()
}

// Agents gives the agents that a name has stood for.
func (t *Tally) Agents(name string) []string { return t.agents[name] }

func (t *Tally) host(name string) *controllerv1.HostResult {
	result, known := t.hosts[name]
	if known {
		return result
	}
	result = &controllerv1.HostResult{Host: name, Outcome: HostNotReached}
	if name != "" && len(name) <= maxHostName && len(t.hosts) < maxTallied {
		t.hosts[name] = result
		t.urgent = true
		t.touch(name)
	}
	return result
}

func (t *Tally) touch(name string) {
	if t.hosts[name] != nil {
		t.unsaved[name] = true
	}
}

func (t *Tally) reach(name string) *controllerv1.HostResult {
	result := t.host(name)
	if result.GetCounts() == nil {
		result.Counts = &eventsv1.HostRecap{}
		result.Outcome = HostUnfinished
		t.touch(name)
	}
	return result
}

// Add takes the job's next event.
func (t *Tally) Add(e *eventsv1.Event) {
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_PlayStarted:
		t.played = true
		for _, name := range kind.PlayStarted.GetHosts() {
			t.matched = true
			t.host(name)
		}
		for _, name := range kind.PlayStarted.GetLaterHosts() {
			t.host(name)
		}
	case *eventsv1.Event_TaskStarted:
		if kind.TaskStarted.GetCheck() && len(t.checking) < maxTallied {
			t.checking[e.GetTask()] = true
		}
	case *eventsv1.Event_HostStarted:
		t.reach(e.GetHost())
	case *eventsv1.Event_Included:
		for _, name := range kind.Included.GetHosts() {
			t.reach(name)
		}
	case *eventsv1.Event_Result:
		t.addResult(e.GetHost(), kind.Result, t.Planning || t.checking[e.GetTask()])
	case *eventsv1.Event_RunEnded:
		t.end(kind.RunEnded)
	}
}

func (t *Tally) addResult(name string, r *eventsv1.Result, check bool) {
	if delegate := r.GetDelegatedTo(); delegate != "" && delegate != Localhost {
		if r.GetStatus() == eventsv1.Status_STATUS_SKIPPED || r.GetStatus() == eventsv1.Status_STATUS_UNREACHABLE {
			t.host(delegate)
		} else {
			t.reach(delegate)
		}
	}
	result := t.reach(name)
	if r.Item != nil {
		return
	}
	counts := result.GetCounts()
	switch status := r.GetStatus(); {
	case r.GetFailure() != nil && r.GetIgnored():
		counts.Ok++
		counts.Ignored++
	case r.GetFailure() != nil && r.GetRescued():
		counts.Rescued++
	case status == eventsv1.Status_STATUS_OK:
		counts.Ok++
	case status == eventsv1.Status_STATUS_CHANGED:
		counts.Ok++
		counts.Changed++
		if check && t.hosts[name] != nil {
			t.predicted[name]++
		}
	case status == eventsv1.Status_STATUS_SKIPPED:
		counts.Skipped++
	case status == eventsv1.Status_STATUS_FAILED:
		counts.Failed++
	case status == eventsv1.Status_STATUS_UNREACHABLE:
		counts.Unreachable++
	}
	result.Outcome = t.outcomeOf(name, counts, false)
	t.touch(name)
}

// end takes the recap's counts for its own, so that the record agrees with what the client printed.
func (t *Tally) end(ended *eventsv1.RunEnded) {
	t.ended = true
	t.urgent = true
	for _, recap := range ended.GetRecap() {
		counts := proto.CloneOf(recap)
		counts.Host = ""
		if proto.Size(counts) > 0 {
			t.reach(recap.GetHost()).Counts = counts
		}
	}
	for name, result := range t.hosts {
		if result.GetCounts() != nil {
			result.Outcome = t.outcomeOf(name, result.GetCounts(), !ended.GetCancelled() && !ended.GetNoRecap())
			t.touch(name)
		}
	}
}

func (t *Tally) outcomeOf(name string, counts *eventsv1.HostRecap, finished bool) controllerv1.HostOutcome {
	switch {
	case counts.GetUnreachable() > 0:
		return HostUnreachable
	case counts.GetFailed() > 0:
		return HostFailed
	case !finished:
		return HostUnfinished
	case counts.GetChanged() > t.predicted[name]:
		return HostChanged
	case counts.GetChanged() > 0:
		return HostWouldChange
	}
	return HostOK
}
