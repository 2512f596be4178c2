package job

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// KnownHosts is a server's hosts as a project takes them.
func KnownHosts(hosts []*controllerv1.Host, lab bool) project.KnownHosts {
	labels := make(map[string]map[string]string, len(hosts))
	for _, h := range hosts {
		labels[h.GetName()] = h.GetLabels()
	}
	return project.KnownHosts{KnownHosts: home.InMemory(HomeHosts(hosts), lab, nil), Labels: labels, Lab: lab}
}

// jobFleet tells the server of each host before the job works on it, and lets no task out once the guard has refused something.
type jobFleet struct {
	remote.Fleet
	job   *Job
	known *home.Home
	lock  bool
	dir   string // Where tasks on this machine start.
	// told holds the pairs of inventory name and agent that the server has heard of.
	told sync.Map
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
		if target.Container != nil {
			return &diag.Error{
				Err:  fmt.Errorf("%s has the connection %s, which a server's job can't use", target.Name, target.Connection),
				Hint: "run without --server, on the machine that has the container or chroot",
			}
		}
		if target.SSHAgent != "" {
			return errForwardAgent(target.Name)
		}
		names[i] = emit.Valid(f.agentName(target))
	}
	f.tell(targets, names)
	return f.job.UseHosts(ctx, f.lock, names...)
}

func errForwardAgent(host string) error {
	return &diag.Error{
		Err:  fmt.Errorf("ForwardAgent is set for %s, and a server's job can't use your SSH agent", host),
		Hint: "give the host a deploy key and remove ForwardAgent, or run without --server; -e ansible_ssh_extra_args=-a turns it off for one job",
	}
}

// tell lets the server record the hosts that are never reached, and apply its rules, which name agents, to events.
func (f *jobFleet) tell(targets []remote.Target, agents []string) {
	fresh := map[string]string{}
	for i, target := range targets {
		if _, told := f.told.Load([2]string{target.Name, agents[i]}); !told {
			fresh[emit.Valid(target.Name)] = agents[i]
		}
	}
	if len(fresh) == 0 {
		return
	}
	message := &controllerv1.FromJob_Targets{Targets: &controllerv1.Targets{Agents: fresh}}
	_ = f.job.link.Send(&controllerv1.FromJob{Kind: message}) // listen notices a broken link.
	for i, target := range targets {                          // Only now, or another task's events could overtake the message.
		f.told.Store([2]string{target.Name, agents[i]}, nil)
	}
}

func (f *jobFleet) Run(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	if err := f.job.guard.admit(f.dir, target, call); err != nil {
		return nil, err
	}
	targets := []remote.Target{target}
	if target.IsLocal() {
		targets = nil
	}
	if err := f.reserve(ctx, targets); err != nil && ctx.Err() == nil {
		return nil, &remote.Error{Host: target.Name, Class: remote.Failed, Err: err}
	}
	return f.Fleet.Run(ctx, target, call)
}

// admit refuses a call once the run has needed something that it was not given, or if the call would. Tasks on this machine start in dir.
func (g *guard) admit(dir string, target remote.Target, call *remote.Call) error {
	refusal := g.stopped()
	if target.IsLocal() {
		refusal = cmp.Or(refusal, g.localCall(dir, call))
	} else {
		g.useClientPaths(call)
	}
	if refusal == nil {
		return nil
	}
	return &remote.Error{Host: target.Name, Class: remote.Failed, Err: refusal}
}
