package saved

import (
	"slices"
	"time"

	"go.yaml.in/yaml/v4"
)

// maxSchedules is for each project.
const maxSchedules = 1000

// Schedule launches a job at the times of a cron line.
type Schedule struct {
	Name string
	Job  *Job
	Cron Cron
	// Check says that it changes nothing, by its own key or by its job's.
	Check  bool
	Inputs map[string]string
}

// Schedule is nil if there is none of that name.
func (f *File) Schedule(name string) *Schedule {
	if i := slices.IndexFunc(f.Schedules, func(schedule *Schedule) bool { return schedule.Name == name }); i >= 0 {
		return f.Schedules[i]
	}
	return nil
}

func (r *reader) schedules(node *yaml.Node, file *File) (schedules []*Schedule) {
	entries := r.entries(node, "schedules")
	if len(entries) > maxSchedules {
		r.fail(node, "a project may have at most %d schedules", maxSchedules)
		return nil
	}
	jobsAreSound := len(r.faults) == 0
	for _, e := range entries {
		if err := CheckName(e.key.Value); err != nil {
			r.fail(e.key, "%w", err)
		}
		before := len(r.faults)
		schedule := r.schedule(e, file)
		if jobsAreSound && len(r.faults) == before {
			r.checkScheduled(e.key, schedule)
		}
		schedules = append(schedules, schedule)
	}
	return schedules
}

func (r *reader) schedule(e entry, file *File) *Schedule {
	schedule := &Schedule{Name: e.key.Value, Inputs: map[string]string{}}
	before := len(r.faults)
	zone := time.UTC
	var line *yaml.Node
	given := r.fields(e.value, "a schedule", keys{
		"job":       func(n *yaml.Node) { schedule.Job = r.namedJob(n, file) },
		"cron":      func(n *yaml.Node) { line = n },
		"time_zone": func(n *yaml.Node) { zone = r.zone(n) },
		"check":     func(n *yaml.Node) { schedule.Check = r.boolean(n) },
		"inputs": func(n *yaml.Node) {
			for _, input := range r.entries(n, "inputs") {
				schedule.Inputs[input.key.Value] = r.given(input.value)
			}
		},
	})
	if line != nil {
		schedule.Cron = r.cron(line, zone)
	}
	switch {
	case len(r.faults) > before:
	case schedule.Job == nil:
		r.fail(e.key, "the schedule %s has no job", schedule.Name).hint("add a line such as `job: NAME`")
	case line == nil:
		r.fail(e.key, "the schedule %s has no cron line", schedule.Name).hint("add one such as `cron: \"30 3 * * *\"`")
	case schedule.Job.Check && !schedule.Check && given["check"] != nil:
		r.fail(given["check"], "the job %s is always a check", schedule.Job.Name).hint("remove check here or there")
	default:
		schedule.Check = schedule.Check || schedule.Job.Check
	}
	return schedule
}

func (r *reader) namedJob(node *yaml.Node, file *File) *Job {
	before := len(r.faults)
	name := r.text(node)
	job := file.Job(name)
	if job == nil && len(r.faults) == before {
		r.fail(node, "there is no job %q", name).hint("%s", suggest(name, "jobs", file.JobNames()))
	}
	return job
}

func (r *reader) zone(node *yaml.Node) *time.Location {
	before := len(r.faults)
	name := r.text(node)
	zone, err := time.LoadLocation(name)
	// Replicas need not agree on the zone of their machines.
	if err == nil && name != "" && name != "Local" && name != "localtime" {
		return zone
	}
	if len(r.faults) == before {
		r.fail(node, "there is no time zone %q", name).hint("give its IANA name, such as Europe/Berlin or UTC")
	}
	return time.UTC
}

func (r *reader) cron(node *yaml.Node, zone *time.Location) Cron {
	before := len(r.faults)
	line := r.text(node)
	parsed, err := ParseCron(line, zone)
	if err != nil && len(r.faults) == before {
		r.fail(node, "%.80q is not a cron line: %w", line, err).
			hint("write MINUTE HOUR DAY MONTH WEEKDAY, such as \"30 3 * * 1-5\"")
	}
	return parsed
}

// checkScheduled finds now what would fail each launch.
func (r *reader) checkScheduled(at *yaml.Node, schedule *Schedule) {
	for _, in := range schedule.Job.Inputs {
		if _, given := schedule.Inputs[in.Name]; in.Type == Secret && (given || in.Required) {
			r.fail(at, "a schedule can't give the secret input %s, since all who read the repository would have it", in.Name).
				hint("keep the value in a vault file, and the vault's password in the project's secrets")
			return
		}
	}
	if _, err := schedule.Job.Values(schedule.Inputs); err != nil {
		r.fail(at, "the schedule %s can't launch %s: %w", schedule.Name, schedule.Job.Name, err)
	}
}
