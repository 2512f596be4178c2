package ahead_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/identity/identitytest"
	"github.com/drover-project/drover/internal/testkit"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// The test binary is also the agent's built-in plugin.
func TestMain(m *testing.M) {
	agent.ServePluginIfAsked()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is one agent, which stands for all hosts, so that they share their files.
type site struct {
	t       *testing.T
	cas     *identitytest.Fleet
	self    *identity.Store
	address string
	// project has the playbook, and out is the variable of that name.
	project, out string
	ended        chan string // The modules that the agent has run, as far as there is room.
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func newSite(t *testing.T) *site {
	s := &site{t: t, cas: identitytest.New(t), project: t.TempDir(), out: t.TempDir(), ended: make(chan string, 1)}
	s.self = s.cas.Admin()
	server, err := agent.New(agent.Config{
		Identity: s.cas.Agent("all"), StateDir: t.TempDir(),
		Audit: func(task agent.TaskInfo, _ agent.Outcome) {
			select {
			case s.ended <- task.Module:
			default:
			}
		},
	})
	must(t, err)
	t.Cleanup(func() { server.Close() })
	listener := listen(t)
	s.address = listener.Addr().String()
	go func() { _ = server.Serve(listener) }()
	return s
}

func (s *site) Identity() (*identity.Store, error) { return s.self, nil }

func (s *site) Resolve(remote.Target) (home.Endpoint, error) {
	return home.Endpoint{Address: s.address, Names: []string{"all"}}, nil
}

func (s *site) write(name, content string) {
	path := filepath.Join(s.project, name)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.t, os.WriteFile(path, []byte(content), 0o644))
}

func (s *site) empty() {
	must(s.t, cmp.Or(os.RemoveAll(s.out), os.Mkdir(s.out, 0o755)))
}

// files describes all that is in out.
func (s *site) files() map[string]string {
	found := map[string]string{}
	must(s.t, filepath.WalkDir(s.out, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.ReadFile(path)
		found[strings.TrimPrefix(path, s.out+"/")] = fmt.Sprint(info.Mode(), " ", string(content))
		return nil
	}))
	return found
}

func (s *site) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.out, name))
	return string(content)
}

// play is a run of play.yml.
type play struct {
	mode         string
	hosts, forks int
	check        bool
	secret       string
	// adjust, if set, changes the run's dependencies. cancel ends the run.
	adjust func(deps *engine.Deps, cancel func())
}

// outcome is what a play did.
type outcome struct {
	remote.Fleet
	exit   int
	events []*eventsv1.Event

	mu sync.Mutex
	// roundTrips counts the calls that went out in their turn, and early has the arguments and content of the others.
	roundTrips int
	early      []string
}

func (o *outcome) Run(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	o.mu.Lock()
	if call.After == nil {
		o.roundTrips++
	} else {
		text := fmt.Sprint(call.Module, string(call.Args), call.Env)
		for _, source := range call.Sources {
			text += string(source.Inline)
		}
		o.early = append(o.early, text)
	}
	o.mu.Unlock()
	return o.Fleet.Run(ctx, target, call)
}

func (o *outcome) sentEarly() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(o.early, "\n")
}

func (s *site) run(p play) *outcome {
	ctx, cancel := context.WithCancel(testkit.Context(s.t))
	defer cancel()
	settings := config.Default()
	settings.LookAhead = cmp.Or(p.mode, "always")
	settings.Forks = p.forks
	files := source.NewLoader(source.Options{Config: settings})
	files.Secrets().Add(p.secret)
	s.write("inventory", fmt.Sprintf("h[1:%d]\n", cmp.Or(p.hosts, 1)))
	listed, err := inventory.Load(ctx, inventory.Options{Sources: []string{s.project + "/inventory"}, Config: settings, Loader: files})
	must(s.t, err)
	dialer := dial.Dialer{remote.Agent: dial.NewNetwork(s)}
	defer dialer.Close()
	hosts := fleet.New(fleet.Options{Dialer: dialer})
	defer hosts.Close()
	o := &outcome{Fleet: hosts}
	deps := engine.Deps{Config: settings, Files: files, Inventory: listed, Fleet: o}
	deps.Events = func(event *eventsv1.Event) { o.events = append(o.events, event) }
	if p.adjust != nil {
		p.adjust(&deps, cancel)
	}
	o.exit = engine.Run(ctx, engine.Options{
		Playbooks: []string{s.project + "/play.yml"}, ExtraVars: []string{"out=" + s.out, "base=" + s.out},
		AllValues: true, Stream: true, Check: p.check,
	}, deps)
	return o
}

// story is the run's events without their times. Between two barriers, the hosts' events are in the order of the hosts.
func (o *outcome) story() []string {
	var story []string
	var between []*eventsv1.Event
	barrier := func() {
		slices.SortStableFunc(between, func(a, b *eventsv1.Event) int { return cmp.Compare(a.GetHost(), b.GetHost()) })
		for _, event := range between {
			story = append(story, describe(event))
		}
		between = nil
	}
	for _, event := range o.events {
		switch {
		case event.GetNotice().GetLevel() == eventsv1.Level_LEVEL_USER: // It names whichever host is first.
		case event.GetHost() != "":
			between = append(between, event)
		default:
			barrier()
			story = append(story, describe(event))
		}
	}
	barrier()
	return append(story, fmt.Sprint("exit ", o.exit))
}

func describe(event *eventsv1.Event) string {
	result := event.GetResult()
	if result == nil {
		return fmt.Sprint(event.GetHost(), event.GetTask(), event.GetKind())
	}
	var values any
	_ = json.Unmarshal(result.GetValues(), &values) // Some results have none.
	return fmt.Sprint(event.GetHost(), " ", event.GetTask(), " ", result.GetItem(), " ", result.GetStatus(), " ",
		result.GetIgnored(), " ", result.GetFailure().GetMessage(), " ", withoutTimes(values))
}

func withoutTimes(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for _, key := range []string{"start", "end", "delta", "atime", "mtime", "ctime", "inode", "version", "blocks", "disk_usage_bytes"} {
			delete(v, key)
		}
		for _, item := range v {
			withoutTimes(item)
		}
	case []any:
		for _, item := range v {
			withoutTimes(item)
		}
	}
	return v
}

// statuses lists the results of whole tasks, in order.
func (o *outcome) statuses() string {
	var words []string
	for _, event := range o.events {
		if result := event.GetResult(); result != nil && result.Item == nil {
			words = append(words, strings.ToLower(strings.TrimPrefix(result.GetStatus().String(), "STATUS_")))
		}
	}
	return strings.Join(words, " ")
}

func (o *outcome) want(t *testing.T, statuses string) *outcome {
	t.Helper()
	if got := o.statuses(); got != statuses {
		t.Fatalf("the results are %q, not %q:\n%s", got, statuses, strings.Join(o.story(), "\n"))
	}
	return o
}

func (s *site) tasks(text string) {
	s.write("play.yml", "- hosts: all\n  gather_facts: false\n  tasks:\n  "+strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ")+"\n")
}
