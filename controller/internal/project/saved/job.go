package saved

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Job is a saved job. Its paths are relative to the top of the repository.
type Job struct {
	Name, Description string
	Playbook          string
	Inventory         []string
	// Enrolled takes the server's hosts for the inventory.
	Enrolled       bool
	Limit          string
	Tags, SkipTags []string
	Check, Diff    bool
	Become         bool
	User           string
	// Approval makes each launch a plan, which somebody else must approve.
	Approval bool
	Inputs   []*Input

	// Pos is where the job is declared, and paths where each of its files is named.
	Pos   diag.Pos
	paths []namedPath
}

type namedPath struct {
	path string
	pos  diag.Pos
}

// Spec gives what the job runs, without inputs or files.
func (j *Job) Spec() *controllerv1.RunSpec {
	spec := &controllerv1.RunSpec{
		Playbooks: []string{j.Playbook},
		Inventory: slices.Clone(j.Inventory),
		Enrolled:  j.Enrolled,
		Tags:      slices.Clone(j.Tags),
		SkipTags:  slices.Clone(j.SkipTags),
		Check:     j.Check,
		Diff:      j.Diff,
		Become:    j.Become,
		User:      j.User,
	}
	if j.Limit != "" {
		spec.Limit = new(j.Limit)
	}
	return spec
}

func (r *reader) jobs(node *yaml.Node) (jobs []*Job) {
	for _, e := range r.entries(node, "jobs") {
		if err := CheckName(e.key.Value); err != nil {
			r.fail(e.key, "%w", err)
		}
		jobs = append(jobs, r.job(e))
	}
	return jobs
}

func (r *reader) job(e entry) *Job {
	job := &Job{Name: e.key.Value, Pos: r.pos(e.key)}
	before := len(r.faults)
	given := r.fields(e.value, "a job", keys{
		"description": func(n *yaml.Node) { job.Description = r.text(n) },
		"playbook":    func(n *yaml.Node) { job.Playbook = r.jobPath(job, n) },
		"inventory":   func(n *yaml.Node) { job.Inventory = r.inventory(job, n) },
		"enrolled":    func(n *yaml.Node) { job.Enrolled = r.boolean(n) },
		"limit":       func(n *yaml.Node) { job.Limit = strings.Join(r.words(n), ",") },
		"tags":        func(n *yaml.Node) { job.Tags = r.words(n) },
		"skip_tags":   func(n *yaml.Node) { job.SkipTags = r.words(n) },
		"check":       func(n *yaml.Node) { job.Check = r.boolean(n) },
		"diff":        func(n *yaml.Node) { job.Diff = r.boolean(n) },
		"become":      func(n *yaml.Node) { job.Become = r.boolean(n) },
		"user":        func(n *yaml.Node) { job.User = r.text(n) },
		"approval":    func(n *yaml.Node) { job.Approval = r.boolean(n) },
		"inputs":      func(n *yaml.Node) { job.Inputs = r.inputs(n) },
	})
	switch {
	case len(r.faults) > before:
	case given["playbook"] == nil:
		r.fail(e.key, "the job %s has no playbook", job.Name).hint("add a line such as `playbook: site.yml`")
	case job.Approval && job.Check:
		r.fail(given["approval"], "a check changes nothing, so it has no plan to approve").hint("remove approval or check")
	case job.Enrolled && len(job.Inventory) > 0:
		r.fail(given["enrolled"], "a job takes the enrolled hosts or an inventory, not both").hint("remove one of them")
	}
	return job
}

// words reads a list, or text with commas. It refuses an empty one, which would mean all hosts or all tags.
func (r *reader) words(node *yaml.Node) (words []string) {
	before := len(r.faults)
	text := r.given(node)
	words = SplitList(text)
	switch {
	case len(r.faults) > before:
	case len(words) == 0:
		r.fail(node, "this is empty").hint("give a value, or remove the key")
	case strings.Contains(text, "{{"):
		r.fail(node, "nothing in %s is a template", FileName).hint("let a launch pick hosts with an input of the type hosts")
	}
	return words
}

// SplitList reads names with commas between them, as an input of hosts has.
func SplitList(text string) (words []string) {
	for word := range strings.SplitSeq(text, ",") {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}

func (r *reader) inventory(job *Job, node *yaml.Node) (sources []string) {
	for _, item := range r.items(node) {
		if isHostList(r.resolve(item).Value) {
			sources = append(sources, r.text(item))
		} else {
			sources = append(sources, r.jobPath(job, item))
		}
	}
	return sources
}

func isHostList(source string) bool { return strings.Contains(source, ",") }

func (r *reader) jobPath(job *Job, node *yaml.Node) string {
	before := len(r.faults)
	path := r.text(node)
	if len(r.faults) == before && (!filepath.IsLocal(path) || path[0] == '~') {
		r.fail(node, "%q is not a path inside the repository", path).hint("give it from the folder of %s", FileName)
	}
	job.paths = append(job.paths, namedPath{path, r.pos(node)})
	return path
}
