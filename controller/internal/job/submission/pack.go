// Package submission is the client's end of a job: it adds to a spec all that the run reads, and takes back what it wrote.
package submission

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/version"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Options say what to send besides what a spec names, and what not to.
type Options struct {
	// Paths and Env are more files and folders, and the names of more environment variables.
	Paths, Env []string
	// Receive are more places in which the job may write.
	Receive []string
	// Private are files that must not travel, even if they lie in the project.
	Private []string
	// Recall lets the spec name its files by FileList, if they are as they were the last time.
	Recall bool
}

// Packed is a spec with all that it reads, ready for a server.
type Packed struct {
	spec            *run.Spec
	recalled        *bundle.Recalled // Nil if the spec has its files.
	receiveDirs     []string
	realReceiveDirs func() []string // With their links resolved.
}

// Pack adds to a spec the files and variables that it is known to read.
func Pack(spec *run.Spec, base *config.Config, options Options) (*Packed, error) {
	cfg, err := run.Settings(spec, base)
	if err != nil {
		return nil, err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Concat(spec.GetPlaybooks(), options.Paths) {
		if _, err := os.Stat(path); err != nil {
			return nil, err
		}
	}
	roots := absolute(slices.Concat(options.Paths, inputs(spec, cfg, cwd)))
	private := []string{home.Dir(), os.Getenv(home.CAEnvVar), "~/.ssh", cfg.PrivateKeyFile, cfg.BecomePasswordFile, cfg.LogPath, strayFiles}
	sums := sumsFile(cwd)
	if sums != "" {
		private = append(private, filepath.Dir(sums))
	}
	env := newSentEnv(options.Env)
	for _, text := range append([]string{spec.GetTask().GetArgs()}, spec.GetExtraVars()...) {
		env.see([]byte(text))
	}
	selection := bundle.Selection{
		Paths: roots, Partial: partial(spec, cfg, cwd), Private: absolute(slices.Concat(private, options.Private)),
		See: env.see, Sums: sums,
	}
	var recalled *bundle.Recalled
	if options.Recall {
		recalled = bundle.Recall(selection)
	}
	if recalled != nil {
		spec.FileList = recalled.Sum
	} else {
		spec.Files, err = bundle.Collect(selection)
	}
	user, _ := os.UserHomeDir()
	spec.Dir = []byte(cwd)
	spec.Home = []byte(user)
	spec.Env = env.entries(cfg)
	spec.WithheldEnv = env.withheld()
	spec.Umask = new(safefile.Umask())
	spec.Title = title(spec, cfg)

	for _, dir := range slices.Concat(roots, absolute(append([]string{cwd, os.TempDir(), cfg.RetryFilesSavePath}, options.Receive...))) {
		spec.ReceiveDirs = append(spec.ReceiveDirs, []byte(dir))
	}
	packed := Of(spec)
	packed.recalled = recalled
	return packed, err
}

// Submit makes a job of a request that has the packed spec.
func (p *Packed) Submit(ctx context.Context, c *client.Client, req *controllerv1.SubmitRequest) (*controllerv1.Job, error) {
	if p.recalled == nil {
		return c.Submit(ctx, req)
	}
	return c.SubmitListed(ctx, req, p.recalled.List)
}

// sent gives what the spec has, by path.
func (p *Packed) sent() (*bundle.Index, error) {
	encode := func() ([]byte, error) { return bundle.Encode(p.spec.GetFiles()) }
	if p.recalled != nil {
		encode = p.recalled.List
	}
	list, err := encode()
	if err != nil {
		return nil, err
	}
	return bundle.NewIndex(list), nil
}

// Of takes a spec that has been packed already.
func Of(spec *run.Spec) *Packed {
	p := &Packed{spec: spec}
	for _, dir := range spec.GetReceiveDirs() {
		p.receiveDirs = append(p.receiveDirs, string(dir))
	}
	p.realReceiveDirs = sync.OnceValue(func() (dirs []string) {
		for _, dir := range p.receiveDirs {
			if resolved, err := safefile.RealPath(dir); err == nil {
				dirs = append(dirs, resolved)
			}
		}
		return append(dirs, p.receiveDirs...)
	})
	return p
}

// sumsFile is where the hashes of a working folder's files are kept, or empty for a user with no cache.
// Another release may look for other things in the files, so each has its own.
func sumsFile(cwd string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "drover", "sums-v1", fmt.Sprintf("%x", sha256.Sum256([]byte(version.String()+cwd))))
}

// partial lists the folders in which a run looks for files, so that the job knows what they hold even if they are not sent whole.
func partial(spec *run.Spec, cfg *config.Config, cwd string) (dirs []string) {
	for _, playbook := range absolute(spec.GetPlaybooks()) {
		dirs = append(dirs, filepath.Dir(playbook))
	}
	if task := run.AdHoc(spec, cfg); task != nil && task.Dir == "" {
		dirs = append(dirs, cwd)
	}
	return dirs
}

// absolute drops the empty paths.
func absolute(paths []string) (whole []string) {
	for _, path := range paths {
		if abs, err := filepath.Abs(source.ExpandUser(path)); err == nil && path != "" {
			whole = append(whole, abs)
		}
	}
	return whole
}

func title(spec *run.Spec, cfg *config.Config) string {
	title := strings.Join(spec.GetPlaybooks(), " ")
	if task := run.AdHoc(spec, cfg); task != nil {
		title = task.Pattern + " -m " + task.Module // Its arguments may hold secrets.
	}
	if spec.GetCheck() {
		title += " --check"
	}
	return strings.ToValidUTF8(title[:min(len(title), 200)], "")
}

// inputs lists the files and folders that the run is known to read.
func inputs(spec *run.Spec, cfg *config.Config, cwd string) []string {
	paths := []string{cfg.File}
	if cfg.FactCaching == "jsonfile" {
		paths = append(paths, cfg.FactCachingConnection)
	}
	run.MapPaths(spec, func(path string) string {
		paths = append(paths, path)
		return path
	})
	for _, playbook := range spec.GetPlaybooks() {
		paths = append(paths, projectOf(playbook, cwd)...)
	}
	if task := run.AdHoc(spec, cfg); task != nil {
		paths = append(paths, task.Dir)
		paths = append(paths, entriesOf(cmp.Or(task.Dir, cwd), readUnasked)...)
		paths = append(paths, taskSources(config.ShortName(task.Module), task.Args)...)
	}
	sources := spec.GetInventory()
	if len(sources) == 0 && !spec.GetEnrolled() {
		sources = cfg.Inventory
	}
	for _, path := range absolute(sources) {
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path, filepath.Join(filepath.Dir(path), "group_vars"), filepath.Join(filepath.Dir(path), "host_vars"))
		}
	}
	_, content := cfg.Paths()
	for _, path := range content {
		if !bundle.Installed(*path) {
			paths = append(paths, *path)
		}
	}
	return paths
}

// projectOf gives the working folder if the playbook is in it, and else the playbook's own.
// From a folder that is no project, such as a home, it takes only what the playbook seems to need.
func projectOf(playbook, cwd string) []string {
	user, _ := os.UserHomeDir()
	broad := []string{"/", "/etc", "/home", "/opt", "/srv", "/tmp", "/var/tmp", os.TempDir(), user}
	playbook, _ = filepath.Abs(playbook)
	dir := filepath.Dir(playbook)
	if bundle.Within(playbook, cwd) && !slices.Contains(broad, cwd) {
		return []string{cwd, playbook}
	} else if !slices.Contains(broad, dir) {
		return []string{dir, playbook}
	}
	usual := []string{"roles", "files", "templates", "tasks", "handlers", "vars"}
	text, _ := os.ReadFile(playbook)
	return append(entriesOf(dir, func(entry fs.DirEntry) bool {
		name := entry.Name()
		named := name[0] != '.' && entry.Type().IsRegular() && bytes.Contains(text, []byte(name))
		return named || slices.Contains(usual, name) || readUnasked(entry)
	}), playbook)
}

// readUnasked picks the folders of variables and plugins that any run reads if they lie beside it.
func readUnasked(entry fs.DirEntry) bool {
	return slices.Contains([]string{"group_vars", "host_vars", "collections", "library", "module_utils"}, entry.Name()) ||
		strings.HasSuffix(entry.Name(), "_plugins")
}

func entriesOf(dir string, wanted func(fs.DirEntry) bool) (paths []string) {
	entries, _ := os.ReadDir(dir) // The job stops if it needs what could not be listed.
	for _, entry := range entries {
		if wanted(entry) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// taskSources finds the local file that a single task sends.
func taskSources(module, args string) []string {
	var found []string
	switch module {
	case "script":
		found = regexp.MustCompile(`^\s*(?:cmd=)?["']?([^\s"']+)`).FindStringSubmatch(args)
	case "copy", "template", "unarchive", "assemble", "synchronize", "ansible.posix.synchronize":
		if !strings.Contains(args, "remote_src") && !strings.Contains(args, "mode=pull") {
			found = regexp.MustCompile(`\bsrc"?\s*[=:]\s*(?:"([^"]+)|'([^']+)|([^\s,}]+))`).FindStringSubmatch(args)
		}
	}
	if found == nil {
		return nil
	}
	name := cmp.Or(found[1:]...)
	return []string{name, filepath.Join("files", name), filepath.Join("templates", name)}
}
