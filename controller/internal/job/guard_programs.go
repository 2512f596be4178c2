package job

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/project/source"
)

// ofTheSession matches the variables that describe a machine or a terminal. Programs look at them as a matter of course.
var ofTheSession = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(_|OLDPWD|SHELL|SHLVL|HOSTNAME|DISPLAY|EDITOR|VISUAL|PAGER|COLUMNS|LINES|TZ|TE?MP|VIRTUAL_ENV|` +
		`(NO_|FORCE_)COLOR|COLORTERM|(TERM|LANG|LC_|XDG_|PYTHON|CONDA_|SSL_CERT_).*|.*_CA_BUNDLE|(?i:.*_proxy))$`)
})

func (g *guard) Names() (names []string) {
	for name := range g.variables {
		// Python asks for the user's name on every run, and the job has one of its own.
		if _, set := os.LookupEnv(name); !set && !ofTheSession().MatchString(name) && name != "USER" && name != "LOGNAME" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// namedVariable finds $NAME and ${NAME}, and the name after printenv, getenv, environ and the like.
var namedVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{?(\w+)|(?i:env|environ)(?:\.get|\.fetch)?[ .(\[{]+['"\\]*(\w+)`)
})

var (
	dollarVariable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{?\w+`) })
	pathArguments  = []string{"path", "dest", "src", "chdir", "creates", "removes"}
)

// Script goes by the text, since nothing shows which variables and files another program looks for.
func (g *guard) Script(dir, text string) error {
	return cmp.Or(g.variablesIn(text, nil), g.pathsIn(dir, text))
}

// variablesIn passes over those that the text sets itself, or that are among the entries of env.
func (g *guard) variablesIn(text string, env []string) error {
	for _, match := range namedVariable().FindAllStringSubmatch(text, -1) {
		name := cmp.Or(match[1], match[2])
		given := func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
		if !g.variables[name] || ofTheSession().MatchString(name) || slices.ContainsFunc(env, given) ||
			slices.ContainsFunc(words(text, ""), given) {
			continue
		}
		if err := g.Variable(name); err != nil {
			return err
		}
	}
	return nil
}

// words splits a command where a shell would, and at any of more.
func words(text, more string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`;|&<>(),"+more, r) })
}

// pathsIn looks for the names of left-out files. A left-out folder's own name is too often a plain word, such as build,
// and a program that opens the folder is refused anyway.
func (g *guard) pathsIn(dir, text string) error {
	dir, _ = filepath.Abs(dir)
	previous := ""
	for _, word := range words(text, "=") {
		excluded := strings.Contains(previous, "exclude")
		if previous == "git" && slices.Contains(readsRepository, word) && !strings.Contains(text, "cd ") {
			if err := g.repositoryOf(dir); err != nil {
				return err
			}
		}
		previous = word
		path := source.ExpandUser(word)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		name, inCopy := g.onClient(filepath.Clean(path))
		if !inCopy || excluded {
			continue
		}
		file, _ := g.nearest(name)
		if out := file.GetLeftOut(); out != nil && (!out.GetFolder() || string(file.GetPath()) != name) {
			return g.refuseLeftOut(file)
		}
		if strings.HasPrefix(word, "~/") || strings.Contains(word, "../") {
			if _, err := g.Locate(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// readsRepository lists the commands with which playbooks ask git about their own project.
var readsRepository = []string{"describe", "rev-parse", "rev-list", "log", "show", "status", "diff", "branch", "tag", "symbolic-ref", "archive"}

// repositoryOf fails if the .git that git would find from dir was left out.
func (g *guard) repositoryOf(dir string) error {
	for ; bundle.Within(dir, g.root); dir = filepath.Dir(dir) {
		if repository := filepath.Join(dir, ".git"); exists(repository) {
			return g.Read(repository)
		}
	}
	return nil
}

// localCall checks a task that is about to run on the server, in dir.
func (g *guard) localCall(dir string, call *remote.Call) error {
	runsText := slices.Contains([]string{"command", "shell", "raw", "script"}, call.Module)
	for _, item := range append([]remote.Item{{Args: call.Args, Sources: call.Sources}}, call.More...) {
		var args map[string]any
		_ = json.Unmarshal(item.Args, &args) // The module says what is wrong with its arguments.
		texts := textsOf(slices.Collect(maps.Values(args)))
		if runsText {
			for _, script := range item.Sources {
				texts = append(texts, string(script.Inline))
			}
			if err := g.variablesIn(strings.Join(texts, "\n"), call.Env); err != nil {
				return err
			}
		} else {
			texts = slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(text, "\n") })
			for _, name := range pathArguments { // Modules expand the variables in these.
				path, _ := args[name].(string)
				if err := g.variablesIn(strings.Join(dollarVariable().FindAllString(path, -1), " "), call.Env); err != nil {
					return err
				}
			}
		}
		start := dir
		if chdir, ok := args["chdir"].(string); ok && filepath.IsAbs(chdir) {
			start = chdir
		} else if ok {
			start = filepath.Join(dir, chdir)
		}
		if err := g.pathsIn(start, strings.Join(texts, "\n")); err != nil {
			return err
		}
	}
	return nil
}

func textsOf(values []any) (texts []string) {
	for _, v := range values {
		switch v := v.(type) {
		case string:
			texts = append(texts, v)
		case []any:
			texts = append(texts, textsOf(v)...)
		}
	}
	return texts
}
