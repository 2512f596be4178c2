package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/trust/home"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// strayFetches takes the fetched files whose own places a server is not trusted to write to.
const strayFetches = "drover-fetched"

// packed is an invocation with all that it reads, ready for a server.
type packed struct {
	*controllerv1.Command
	cwd   string
	roots []string
}

func (in *invocation) pack(s session, cfg *config.Config) (p packed, err error) {
	if p.cwd, err = os.Getwd(); err != nil {
		return p, err
	}
	user, _ := os.UserHomeDir()
	p.Command = &controllerv1.Command{Args: in.jobArgs(), Dir: []byte(p.cwd), Home: []byte(user), Title: in.title()}
	identities := in.project.identities(cfg)
	keyring, err := readKeyring(s.ctx, cfg, identities, false, s.warn)
	if err != nil {
		return p, err
	}
	for _, secret := range keyring.Secrets {
		p.VaultPasswords = append(p.VaultPasswords, &controllerv1.VaultPassword{Id: secret.ID, Password: secret.Password})
	}
	for _, path := range slices.Concat(in.options.Playbooks, in.submit.paths) {
		if _, err := os.Stat(path); err != nil {
			return p, err
		}
	}
	for _, path := range in.inputs(cfg, p.cwd) {
		if abs, err := filepath.Abs(source.ExpandUser(path)); err == nil && path != "" {
			p.roots = append(p.roots, abs)
		}
	}
	env := newSentEnv(in.submit.env)
	env.see([]byte(strings.Join(p.GetArgs(), "\n")))
	p.Files, err = bundle.Collect(bundle.Selection{Paths: p.roots, Private: in.private(cfg, identities), See: env.see, Warn: s.warn})
	p.Env = env.entries(cfg)
	return p, err
}

// jobArgs writes the command out again. A job passes over the flags that only a client needs.
func (in *invocation) jobArgs() []string {
	args, operands := []string{"play"}, in.options.Playbooks
	if task := in.options.AdHoc; task != nil {
		args, operands = []string{"run"}, []string{task.Pattern}
	}
	written := map[pflag.Value]bool{} // An alias shares its flag's value.
	in.flags.Visit(func(f *pflag.Flag) {
		if written[f.Value] {
			return
		}
		written[f.Value] = true
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, v := range values {
			args = append(args, "--"+f.Name+"="+v)
		}
	})
	return slices.Concat(args, []string{"--"}, operands)
}

func (in *invocation) title() string {
	title := strings.Join(in.options.Playbooks, " ")
	if task := in.options.AdHoc; task != nil {
		title = task.Pattern + " -m " + task.Module // Its arguments may hold secrets.
	}
	if in.options.Check {
		title += " --check"
	}
	return strings.ToValidUTF8(title[:min(len(title), 200)], "")
}

// inputs lists the files and folders that the run is known to read.
func (in *invocation) inputs(cfg *config.Config, cwd string) []string {
	paths := append(slices.Clone(in.submit.paths), cfg.File)
	for _, playbook := range in.options.Playbooks {
		paths = append(paths, projectOf(playbook, cwd)...)
	}
	if task := in.options.AdHoc; task != nil {
		paths = append(paths, task.Dir)
		paths = append(paths, taskSources(config.ShortName(task.Module), task.Args)...)
	}
	sources := in.project.sources
	if len(sources) == 0 {
		sources = cfg.Inventory
	}
	for _, source := range sources {
		if _, err := os.Stat(source); err == nil {
			paths = append(paths, source, filepath.Join(filepath.Dir(source), "group_vars"), filepath.Join(filepath.Dir(source), "host_vars"))
		}
	}
	for _, arg := range slices.Concat(in.options.ExtraVars, strings.Split(in.project.limit, ",")) {
		if file, ok := strings.CutPrefix(strings.TrimSpace(arg), "@"); ok {
			paths = append(paths, file)
		}
	}
	_, content := cfg.Paths()
	for _, path := range content {
		if !installed(*path) {
			paths = append(paths, *path)
		}
	}
	return paths
}

// installed says whether a path belongs to the system's packages, of which a server has its own.
func installed(path string) bool { return strings.HasPrefix(path, "/usr/share/") }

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
	usual := []string{"roles", "collections", "files", "templates", "tasks", "handlers", "vars", "group_vars", "host_vars", "library", "module_utils"}
	text, _ := os.ReadFile(playbook)
	entries, _ := os.ReadDir(dir)
	paths := []string{playbook}
	for _, entry := range entries {
		name := entry.Name()
		named := name[0] != '.' && entry.Type().IsRegular() && bytes.Contains(text, []byte(name))
		if named || slices.Contains(usual, name) || strings.HasSuffix(name, "_plugins") {
			paths = append(paths, filepath.Join(dir, name))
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

// private lists what must not travel even if it lies in the project.
func (in *invocation) private(cfg *config.Config, vaultIdentities []string) []string {
	paths := []string{home.Dir(), os.Getenv(home.CAEnvVar), "~/.ssh", cfg.PrivateKeyFile, cfg.BecomePasswordFile, cfg.LogPath, in.display.junit, strayFetches}
	for _, identity := range vaultIdentities {
		_, file, _ := strings.Cut(identity, "@")
		paths = append(paths, identity, file)
	}
	for _, name := range secretFileFlags() {
		paths = append(paths, in.flags.Lookup(name).Value.String())
	}
	for i, path := range paths {
		paths[i] = source.ExpandUser(path)
	}
	return paths
}

// placeFetched lets a job write in the project, the working folder and the temporary folder,
// but not to hidden files there: a server has no business with a client's keys or hooks.
// Nor does a password that the job made replace one that it was never shown.
func (p packed) placeFetched(warn func(error)) func(*controllerv1.File) string {
	return func(file *controllerv1.File) string {
		path, why := string(file.GetPath()), "is outside the project or hidden"
		allowed := !bundle.Within(path, home.Dir()) && slices.ContainsFunc(append([]string{p.cwd, os.TempDir()}, p.roots...), func(dir string) bool {
			return dir != "/" && bundle.Within(path, dir) && !strings.Contains(path[len(dir):], "/.")
		})
		if _, err := os.Lstat(path); allowed && err == nil && isPrivate(file) &&
			!slices.ContainsFunc(p.GetFiles(), func(sent *controllerv1.File) bool { return string(sent.GetPath()) == path }) {
			allowed, why = false, "would replace a private file that was not in the bundle"
		}
		if allowed {
			return path
		}
		stray := filepath.Join(strayFetches, path)
		warn(fmt.Errorf("the job fetched %s, which %s; it is in %s instead", path, why, stray))
		return stray
	}
}

// sentEnv is the environment variables that a job gets: Ansible's, and those that the project looks up by name.
type sentEnv struct {
	mu     sync.Mutex
	names  map[string]bool
	lookup *regexp.Regexp
}

func newSentEnv(asked []string) *sentEnv {
	e := &sentEnv{names: map[string]bool{}, lookup: regexp.MustCompile(`\(\s*\\?['"]+(?:ansible\.builtin\.)?env\\?['"]+((?:\s*,\s*\\?['"]+\w+\\?['"]+)+)`)}
	for _, name := range asked {
		e.names[name] = true
	}
	return e
}

func (e *sentEnv) see(content []byte) {
	if !bytes.Contains(content, []byte("env")) {
		return
	}
	for line := range bytes.Lines(content) {
		if !bytes.Contains(line, []byte("env")) {
			continue
		}
		for _, match := range e.lookup.FindAllSubmatch(line, -1) {
			for name := range strings.FieldsFuncSeq(string(match[1]), func(r rune) bool { return strings.ContainsRune(`,'"\ `, r) }) {
				// The client's own credentials go only if they are asked for, and the job has a PATH of its own.
				if !strings.HasPrefix(name, "DROVER_") && !strings.HasPrefix(name, "ACTIONS_") && name != "PATH" {
					e.mu.Lock()
					e.names[name] = true
					e.mu.Unlock()
				}
			}
		}
	}
}

func (e *sentEnv) entries(cfg *config.Config) (entries [][]byte) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "ANSIBLE_CONFIG" && (e.names[name] || strings.HasPrefix(name, "ANSIBLE_")) {
			entries = append(entries, []byte(entry))
		}
	}
	if cfg.File != "" {
		entries = append(entries, []byte("ANSIBLE_CONFIG="+cfg.File))
	}
	return entries
}
