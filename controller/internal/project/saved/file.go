// Package saved reads drover.yml, in which a project declares its saved jobs, and checks their inputs.
package saved

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/diag"
)

// FileName is the name of the file, at the top of a repository.
const FileName = "drover.yml"

// MaxFileSize is far above what a thousand jobs take.
const MaxFileSize = 1 << 20

// File is a drover.yml that has no fault. It is never changed once it has been read.
type File struct {
	// Jobs and Schedules are in the order of the file.
	Jobs      []*Job
	Schedules []*Schedule
}

// Job is nil if there is none of that name.
func (f *File) Job(name string) *Job {
	if i := slices.IndexFunc(f.Jobs, func(job *Job) bool { return job.Name == name }); i >= 0 {
		return f.Jobs[i]
	}
	return nil
}

// JobNames are in the order of the file.
func (f *File) JobNames() (names []string) {
	for _, job := range f.Jobs {
		names = append(names, job.Name)
	}
	return names
}

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`) })

// CheckName is for the names of projects, jobs and secrets.
func CheckName(name string) error {
	if !namePattern().MatchString(name) {
		return fmt.Errorf("%.80q is not a name: use up to 64 ASCII letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// Parse reads the text of the file at path. Its error joins a *diag.Error for each fault.
func Parse(text []byte, path string) (*File, error) {
	root, err := parseDocument(text)
	if err != nil {
		return nil, placeYAMLError(err, text, path)
	}
	r, file := &reader{path: path}, &File{}
	if loop := findLoop(root, map[*yaml.Node]bool{}); loop != nil {
		return nil, diag.Errorf(r.pos(loop), "the alias *%s stands for a value that it is part of", loop.Value)
	}
	var schedules *yaml.Node // They name jobs, which may come after them.
	given := r.fields(root, FileName, keys{
		"version":   r.version,
		"jobs":      func(node *yaml.Node) { file.Jobs = r.jobs(node) },
		"schedules": func(node *yaml.Node) { schedules = node },
	})
	if schedules != nil {
		file.Schedules = r.schedules(schedules, file)
	}
	if given["jobs"] == nil && len(r.faults) == 0 {
		r.fail(root, "the file declares no jobs").hint("start it with `jobs:`; docs/saved-jobs.md has the keys")
	}
	if len(r.faults) > 0 {
		return nil, errors.Join(r.faults...)
	}
	return file, nil
}

func (r *reader) version(node *yaml.Node) {
	if version := r.text(node); version != "1" {
		r.fail(node, "this drover reads version 1 of the file, not %q", version).hint("upgrade drover")
	}
}

func parseDocument(text []byte) (*yaml.Node, error) {
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", MaxFileSize>>20)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return &yaml.Node{Kind: yaml.MappingNode}, nil
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, err
		case isNull(document.Content[0]):
		case root != nil:
			return nil, errors.New("the file must be one YAML document; remove the --- between its parts")
		default:
			root = document.Content[0]
		}
	}
}

func placeYAMLError(err error, text []byte, path string) error {
	pos := diag.Pos{File: path}
	if cause, ok := errors.AsType[*yaml.LoadError](err); ok {
		pos.Line = cause.Mark.Line
		pos.Col = cause.Mark.Column
		err = fmt.Errorf("invalid YAML: %s", strings.TrimSpace(cause.Message+" "+cause.ContextMsg))
		if regexp.MustCompile(`(?m)^[^#\n]*\bcron: +(@|\*[ /])`).Match(text) {
			err = fmt.Errorf("%w; put a cron line that starts with * or @ in quotes", err)
		}
	}
	return diag.At(pos, diag.ExplainYAML(err, text))
}

// findLoop gives an alias that lies within its own anchor, if any.
func findLoop(node *yaml.Node, open map[*yaml.Node]bool) *yaml.Node {
	if open[node.Alias] {
		return node
	}
	open[node] = true
	defer delete(open, node)
	for _, child := range node.Content {
		if loop := findLoop(child, open); loop != nil {
			return loop
		}
	}
	return nil
}
