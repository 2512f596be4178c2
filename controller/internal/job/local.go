package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/internal/filetree"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Local is a job with no server and no sandbox: this process, working in a copy of a spec's files.
// That is how a plan is made and applied without reading the folder that it came from.
type Local struct {
	// Config is the copy's settings.
	Config *config.Config

	job     *Job
	changes []*controllerv1.File
	// cwd and env are the process's own, for Leave.
	cwd string
	env []string
}

// EnterLocal makes the folder dir, unpacks a spec's files there, and gives the process the spec's working folder and variables.
func EnterLocal(dir string, spec *run.Spec, content io.Reader) (_ *Local, err error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("this plan is being applied already; if that has ended, remove %s", dir)
	} else if err != nil {
		return nil, err
	}
	j := &Job{Start: &controllerv1.Start{Spec: proto.CloneOf(spec)}, Dir: dir, root: filepath.Join(dir, ClientDir)}
	l := &Local{job: j, cwd: cwd, env: os.Environ()}
	if err := l.enter(content); err != nil {
		return nil, errors.Join(err, l.Leave(), l.Remove())
	}
	return l, nil
}

func (l *Local) enter(content io.Reader) error {
	j, spec := l.job, l.job.GetSpec()
	dir := j.Path(string(spec.GetDir()))
	if err := (Sandbox{Dir: j.Dir}).makeFolders(); err != nil {
		return err
	}
	if err := j.makeCopy(content); err != nil {
		return err
	}
	j.guard.localSince = j.unpacked
	withheld.Use(j.guard)
	value.OnMissingKey = j.guard.missingKey

	// A home's ansible.cfg is in the copy, if the plan had one. Tasks on this machine get the real home.
	env := slices.DeleteFunc(slices.Clone(l.env), func(entry string) bool { return !ofThisMachine(entry) })
	for _, entry := range spec.GetEnv() {
		env = append(env, string(entry))
	}
	env = append(env, "PWD="+dir, IDVariable+"="+filepath.Base(j.Dir))
	err := cmp.Or(os.MkdirAll(dir, 0o700), os.Chdir(dir), setEnv(append(env, "HOME="+j.Path(j.guard.home))))
	if err != nil {
		return err
	}
	run.MapPaths(spec, j.Path)
	l.Config, err = j.loadConfig()
	if err != nil {
		return err
	}
	return os.Setenv("HOME", j.guard.home)
}

// ofThisMachine picks the variables that are no input of a run, and so stay as they are.
func ofThisMachine(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	return ofTheSession().MatchString(name) || strings.HasPrefix(name, "DROVER_") ||
		slices.Contains([]string{"PATH", "USER", "LOGNAME", "TMPDIR", "SSH_AUTH_SOCK", "CI", "GITHUB_ACTIONS", "GITLAB_CI"}, name)
}

func setEnv(entries []string) (err error) {
	os.Clearenv()
	for _, entry := range entries {
		if name, text, _ := strings.Cut(entry, "="); name != "" {
			err = cmp.Or(err, os.Setenv(name, text))
		}
	}
	return err
}

// OnClient gives the real path for one in the copy.
func (l *Local) OnClient(path string) string { return strings.TrimPrefix(path, l.job.root) }

// Run runs the spec, and gives its exit code and, if it asked for one, its plan. rt needs no Config.
func (l *Local) Run(ctx context.Context, rt run.Runtime) (int, *controllerv1.Planned, error) {
	j, events, connect := l.job, rt.Deps.Events, rt.Connect
	j.link = &Link{inProcess: func(m proto.Message) {
		switch kind := m.(*controllerv1.FromJob).GetKind().(type) {
		case *controllerv1.FromJob_Event:
			events(kind.Event)
		case *controllerv1.FromJob_File:
			l.changes = append(l.changes, kind.File)
		}
	}}
	rt.Config = l.Config
	rt.Connect = func(dir string) (remote.Fleet, func()) {
		hosts, disconnect := connect(dir)
		return guardedFleet{Fleet: hosts, guard: j.guard, dir: dir}, disconnect
	}
	j.run(ctx, rt)
	err := j.sendResults()
	events(j.ended)
	return int(j.ended.GetRunEnded().GetExitCode()), j.planned, err
}

// Leave gives the process its own working folder and variables back.
func (l *Local) Leave() error { return errors.Join(os.Chdir(l.cwd), setEnv(l.env)) }

// Changes hands save all that the run changed in its copy.
func (l *Local) Changes(save func(*controllerv1.File, io.Reader) error) error {
	for _, file := range l.changes {
		content := io.NopCloser(strings.NewReader(""))
		var err error
		if file.GetSha256() != nil {
			content, err = os.Open(l.job.root + string(file.GetPath()))
		}
		if err != nil {
			return err
		}
		if err := errors.Join(save(file, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Remove removes the copy.
func (l *Local) Remove() error { return os.RemoveAll(l.job.Dir) }

// guardedFleet lets no task out once the guard has refused something.
type guardedFleet struct {
	remote.Fleet
	guard *guard
	dir   string // Where tasks on this machine start.
}

func (f guardedFleet) Run(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	if err := f.guard.admit(f.dir, target, call); err != nil {
		return nil, err
	}
	return f.Fleet.Run(ctx, target, call)
}

// madeLocally says, in a Local, that a path outside the project is not there, or has been made by the run itself.
func (g *guard) madeLocally(path string) bool {
	if file, _ := g.nearest(path); g.localSince == 0 || file != nil {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || filetree.StampOf(info).Changed > g.localSince
}

// inPlanWords rewords a refusal for a Local, which has no server.
var inPlanWords = strings.NewReplacer(
	"the job's bundle", "the plan", "the server can't tell what the client has there", "it is not read", "sent to the job", "put in the plan",
	"send it", "add it", "run this without a server", "use drover play", "a job can't", "a plan can't", "the server's own", "outside it",
)
