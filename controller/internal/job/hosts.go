package job

import (
	"cmp"
	"context"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/trust/home"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// KnownHosts is a server's hosts as a project takes them.
func KnownHosts(hosts []*controllerv1.Host, lab bool) project.KnownHosts {
	labels := make(map[string]map[string]string, len(hosts))
	for _, h := range hosts {
		labels[h.GetName()] = h.GetLabels()
	}
	return project.KnownHosts{KnownHosts: home.InMemory(homeHosts(hosts), lab, nil), Labels: labels, Lab: lab}
}

func homeHosts(hosts []*controllerv1.Host) (known []home.Host) {
	for _, h := range hosts {
		known = append(known, home.Host{Name: h.GetName(), Address: h.GetAddress(), Port: int(h.GetPort())})
	}
	return known
}

// jobFleet tells the server of each host before the job works on it.
type jobFleet struct {
	remote.Fleet
	job   *Job
	known *home.Home
	lock  bool
}

// agentName is the same for all of an agent's inventory names.
func (f *jobFleet) agentName(target remote.Target) string {
	for _, name := range []string{target.AgentName, target.Alias, target.Name} {
		if _, ok := f.known.Host(name); ok {
			return name
		}
	}
	return cmp.Or(target.AgentName, target.Name)
}

func (f *jobFleet) reserve(ctx context.Context, targets []remote.Target) error {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = emit.Valid(f.agentName(target))
	}
	return f.job.UseHosts(ctx, f.lock, names...)
}

func (f *jobFleet) Run(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	targets := []remote.Target{target}
	if target.IsLocal() {
		targets = nil
	}
	if err := f.reserve(ctx, targets); err != nil && ctx.Err() == nil {
		return nil, &remote.Error{Host: target.Name, Class: remote.Failed, Err: err}
	}
	return f.Fleet.Run(ctx, target, call)
}
