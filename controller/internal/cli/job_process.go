package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// serverJobCommand is the process that a server starts for each job.
func serverJobCommand() *cobra.Command {
	return &cobra.Command{
		Use:    job.Command + " SANDBOX",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var box job.Sandbox
			if err := json.Unmarshal([]byte(args[0]), &box); err != nil {
				return err
			}
			return job.Serve(box, runJob)
		},
	}
}

// runJob is runHere for a job: the same flags and the same engine, with the server in place of the terminal.
func runJob(ctx context.Context, j *job.Job) {
	early := emit.New(j.Emit, nil)
	warn := func(err error) { early.Warn(diag.Pos{}, err.Error()) }
	in, p, err := openJob(ctx, j, warn)
	if err != nil {
		code, err := exitCode(err)
		early.Error(err)
		early.Send(&eventsv1.Event{Kind: &eventsv1.Event_RunEnded{RunEnded: &eventsv1.RunEnded{ExitCode: int32(code), NoRecap: true}}})
		return
	}
	spareMemory(len(p.Inventory.Hosts()))
	hosts, closeHosts := in.openFleet(p.Home, false, warn)
	defer closeHosts()
	shared := jobFleet{Fleet: hosts, job: j, known: p.Home, lock: in.options.AdHoc == nil && !in.options.Check}
	deps := p.deps()
	deps.Fleet, deps.Reserve, deps.Prompter = shared, shared.reserve, jobPrompter{j}
	deps.Events, deps.Collect, deps.Keep, deps.Missed = j.Emit, j.Collect, j.Keep, j.Missed
	if in.display.adHoc && in.options.Stream && in.display.output == "text" && in.display.tree == "" && !in.display.oneLine {
		deps.Events = func(e *eventsv1.Event) { dropRepeatedOutput(e.GetResult()); j.Emit(e) }
	}
	engine.Run(ctx, in.options, deps)
}

// dropRepeatedOutput spares each watcher two more copies of a long output that it has seen live.
func dropRepeatedOutput(r *eventsv1.Result) {
	const long = 1 << 20
	if len(r.GetValues()) < long {
		return
	}
	parsed, _ := value.FromJSON(r.GetValues())
	if values, ok := parsed.(*value.Dict); ok && values.Has("rc") && values.Has("stdout_lines") && values.Has("cmd") {
		values.Delete("stdout_lines")
		values.Set("stdout", "(shown live, and too long to repeat)")
		r.Values, _ = value.ToJSON(values)
	}
}

func parseJob(args []string) (*invocation, error) {
	in, command := &invocation{}, playCommand
	if args[0] == "run" {
		command = runCommand
	}
	cmd := command(in)
	if err := cmd.ParseFlags(args[1:]); err != nil {
		return nil, exitWith(exitUsage, err)
	}
	if err := cmd.ValidateArgs(cmd.Flags().Args()); err != nil {
		return nil, exitWith(exitUsage, err)
	}
	if in.inspects() {
		return nil, exitWith(exitUsage, errors.New("--syntax-check and the --list flags run on the client, and make no job"))
	}
	return in, nil
}

func openJob(ctx context.Context, j *job.Job, warn func(error)) (*invocation, *project, error) {
	in, err := parseJob(j.GetCommand().GetArgs())
	if err != nil {
		return nil, nil, err
	}
	in.rebase(j.Path)
	if file := os.Getenv("ANSIBLE_CONFIG"); file != "" {
		_ = os.Setenv("ANSIBLE_CONFIG", j.Path(file))
	}
	cfg, err := loadConfig(func(error) {}) // The client has shown these warnings.
	if err != nil {
		return nil, nil, err
	}
	paths, _ := cfg.Paths()
	for _, path := range paths {
		if !installed(*path) {
			*path = j.Path(*path)
		}
	}
	keyring := &vault.Keyring{MatchID: cfg.VaultIDMatch}
	for _, secret := range j.GetCommand().GetVaultPasswords() {
		keyring.Secrets = append(keyring.Secrets, vault.Secret{ID: secret.GetId(), Password: secret.GetPassword()})
	}
	p := &project{Config: cfg, Loader: source.NewLoader(source.Options{Config: cfg, Keyring: keyring, Warn: warn})}
	p.Home = home.InMemory(knownHosts(j.GetHosts()), j.GetLab(), j.Identity)
	if err := in.project.openOnServer(ctx, p, j.GetHosts(), warn); err != nil {
		return nil, nil, err
	}
	return in, p, in.configure(cfg)
}

// rebase points the paths that were typed on the client at the job's copies.
func (in *invocation) rebase(path func(string) string) {
	each := func(list []string, mark string) []string {
		for i, item := range list {
			if name, ok := strings.CutPrefix(item, mark); ok {
				list[i] = mark + path(name)
			}
		}
		return list
	}
	each(in.options.Playbooks, "")
	each(in.project.sources, "")
	each(in.options.ExtraVars, "@")
	in.project.limit = strings.Join(each(strings.Split(in.project.limit, ","), "@"), ",")
	in.modulePath = []string{strings.Join(each(strings.Split(strings.Join(in.modulePath, ":"), ":"), ""), ":")}
	if task := in.options.AdHoc; task != nil {
		task.Dir = path(task.Dir)
	}
}

func knownHosts(hosts []*controllerv1.Host) (known []home.Host) {
	for _, h := range hosts {
		known = append(known, home.Host{Name: h.GetName(), Address: h.GetAddress(), Port: int(h.GetPort())})
	}
	return known
}

// openOnServer loads the inventory. With no sources, that is the server's hosts, grouped by their labels.
func (f *projectFlags) openOnServer(ctx context.Context, p *project, hosts []*controllerv1.Host, warn func(error)) (err error) {
	if p.Inventory, err = f.loadInventory(ctx, p, warn); err != nil {
		return err
	}
	if len(p.Inventory.Sources()) == 0 {
		for _, h := range hosts {
			err = cmp.Or(err, addLabels(p.Inventory, h))
		}
	}
	return cmp.Or(err, applyLimit(p.Inventory, f.limit))
}

func addLabels(inv *inventory.Inventory, h *controllerv1.Host) error {
	var groups []string
	labels := value.NewDict(len(h.GetLabels()))
	for _, key := range slices.Sorted(maps.Keys(h.GetLabels())) {
		labels.Set(key, h.GetLabels()[key])
		groups = append(groups, strings.NewReplacer("-", "_", ".", "_").Replace(strings.TrimSuffix(key+"_"+h.GetLabels()[key], "_")))
	}
	_, err := inv.AddHost(h.GetName(), groups, value.DictOf("drover_labels", labels))
	return err
}

// jobFleet tells the server of each host before the job works on it.
type jobFleet struct {
	remote.Fleet
	job   *job.Job
	known *home.Home
	lock  bool
}

// agentName is the same for all of an agent's inventory names.
func (f jobFleet) agentName(target remote.Target) string {
	for _, name := range []string{target.AgentName, target.Alias, target.Name} {
		if _, ok := f.known.Host(name); ok {
			return name
		}
	}
	return cmp.Or(target.AgentName, target.Name)
}

func (f jobFleet) reserve(ctx context.Context, targets []remote.Target) error {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = emit.Valid(f.agentName(target))
	}
	return f.job.UseHosts(ctx, f.lock, names...)
}

func (f jobFleet) Run(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	targets := []remote.Target{target}
	if target.IsLocal() {
		targets = nil
	}
	if err := f.reserve(ctx, targets); err != nil && ctx.Err() == nil {
		return nil, &remote.Error{Host: target.Name, Class: remote.Failed, Err: err}
	}
	return f.Fleet.Run(ctx, target, call)
}

type jobPrompter struct{ job *job.Job }

func (p jobPrompter) Ask(ctx context.Context, prompt *eventsv1.Prompt) (string, error) {
	answer, err := p.job.Ask(ctx, prompt)
	if errors.Is(err, job.ErrNobodyAttached) {
		err = engine.ErrNobodyToAsk
	}
	return answer, err
}
