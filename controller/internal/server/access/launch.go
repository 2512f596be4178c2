package access

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/identity"
)

// scheduleRule is the rule that a schedule's jobs run under.
const scheduleRule = "(schedule)"

// Reach is what a project's saved jobs may touch, whoever launches them.
type Reach struct {
	Hosts []string `yaml:"hosts"`
	Users []string `yaml:"users"`
	// LocalAddresses are as in a rule.
	LocalAddresses []string `yaml:"local_addresses"`
}

// Validate says what is wrong with it.
func (r Reach) Validate() error {
	switch {
	case len(r.Hosts) == 0:
		return errors.New(`say which hosts the project's jobs may use, or hosts: ["*"] for all`)
	case len(r.Users) == 0:
		return errors.New(`say which users the project's tasks may run as, or users: ["*"] for all`)
	}
	return errors.Join(validateLocalAddresses(r.LocalAddresses), identity.ValidatePatterns(r.Hosts), identity.ValidatePatterns(r.Users))
}

// SetProjects replaces what each project may reach, for running jobs too.
func (p *Policy) SetProjects(reach map[string]Reach) { p.projects.Store(&reach) }

func (p *Policy) reach(savedJob string) (reach Reach, ok bool) {
	if projects := p.projects.Load(); projects != nil {
		reach, ok = (*projects)[ProjectOf(savedJob)]
	}
	return reach, ok
}

// ProjectOf takes PROJECT/JOB.
func ProjectOf(savedJob string) string {
	project, _, _ := strings.Cut(savedJob, "/")
	return project
}

// ForSchedule gives the caller that stands for a schedule, which is named PROJECT/SCHEDULE. It may launch that project's jobs.
func (p *Policy) ForSchedule(name string) *Caller {
	rule := Rule{Name: scheduleRule, Actions: []Action{Launch}, Launch: []string{ProjectOf(name) + "/*"}}
	caller := "schedule " + name
	return &Caller{Name: caller, Owner: caller, Proof: Proof{Schedule: name}, rules: []Rule{rule}, policy: p, matched: p.rules.Load()}
}

func isSavedJobPattern(name string) bool { return strings.Contains(name, "/") }

func savedJobsAmong(jobs []string) []string {
	return slices.DeleteFunc(slices.Clone(jobs), func(name string) bool { return !isSavedJobPattern(name) })
}

func matchesSavedJob(patterns []string, name string) bool {
	return name != "" && (slices.Contains(patterns, "*") || identity.MatchAny(patterns, name))
}

// reaches says whether the rule's jobs take in a job.
func (r Rule) reaches(job store.Job) bool {
	return slices.Contains(r.Jobs, "*") || slices.Contains(r.Jobs, job.GetRule()) ||
		matchesSavedJob(savedJobsAmong(r.Jobs), job.GetSavedJob().GetName())
}

func (r Rule) validateLaunch() error {
	switch {
	case r.allows(Launch) && len(r.Launch) == 0:
		return errors.New(`say which saved jobs the rule may launch, such as launch: [shop/restart], or ["*"] for all`)
	case !r.allows(Launch) && len(r.Launch) > 0:
		return errors.New("the rule names saved jobs to launch; add launch to its actions")
	case r.allows(Launch) && !r.allows(Plan, Run) && len(r.LocalAddresses) > 0:
		return errors.New("a saved job gets its local_addresses from its project; move them there")
	case r.allows(Manage) && len(r.Projects) == 0:
		return errors.New(`say which projects the rule may manage, or projects: ["*"] for all`)
	case !r.allows(Manage) && len(r.Projects) > 0:
		return errors.New("the rule names projects to manage; add manage to its actions")
	}
	for _, pattern := range r.savedJobPatterns() {
		project, job, _ := strings.Cut(pattern, "/")
		_, err := path.Match(pattern, "")
		if pattern != "*" && (err != nil || project == "" || job == "" || strings.Contains(job, "/")) {
			return fmt.Errorf("a saved job is named PROJECT/JOB, or by a pattern such as shop/*, not %q", pattern)
		}
	}
	return identity.ValidatePatterns(r.Projects)
}

func (r Rule) savedJobPatterns() []string { return slices.Concat(r.Launch, savedJobsAmong(r.Jobs)) }

// ProjectPatterns lists the projects that the rule names in any way.
func (r Rule) ProjectPatterns() []string {
	patterns := slices.Clone(r.Projects)
	for _, pattern := range r.savedJobPatterns() {
		patterns = append(patterns, ProjectOf(pattern))
	}
	return patterns
}

func (c *Caller) launching(savedJob string) []Rule {
	return slices.DeleteFunc(c.with(Launch), func(r Rule) bool { return !matchesSavedJob(r.Launch, savedJob) })
}

// MayLaunch says whether a rule lets the caller launch PROJECT/JOB.
func (c *Caller) MayLaunch(savedJob string) bool { return len(c.launching(savedJob)) > 0 }

// MayManage says whether the caller may sync a project and set its secrets. A certificate
// with limits may not, since a project's jobs reach hosts beyond them.
func (c *Caller) MayManage(project string) bool {
	names := func(r Rule) bool { return identity.MatchAny(r.Projects, project) }
	return slices.ContainsFunc(c.with(Manage), names) && c.limits.IsZero()
}

// MaySeeSaved says whether the caller may know how PROJECT/JOB is declared.
func (c *Caller) MaySeeSaved(savedJob string) bool {
	scope := c.Scope(View)
	return c.MayLaunch(savedJob) || c.MayManage(ProjectOf(savedJob)) || scope.All || matchesSavedJob(scope.SavedJobs, savedJob)
}

// MaySeeProject says whether a rule of the caller's names the project, or some of its jobs.
func (c *Caller) MaySeeProject(project string) bool {
	names := func(r Rule) bool { return identity.MatchAny(r.ProjectPatterns(), project) }
	return c.Scope(View).All || slices.ContainsFunc(c.with(Launch, Manage, View, Cancel, Answer, Approve), names)
}

// GrantLaunch gives the rule and limits for a launch: the project's, as far as the rule and the caller's certificate go.
func (c *Caller) GrantLaunch(savedJob string) (rule string, limits identity.Limits, ok bool) {
	for _, r := range c.launching(savedJob) {
		limits = c.launchLimits(r, savedJob)
		if len(limits.Hosts) > 0 && len(limits.Users) > 0 {
			return r.Name, limits, true
		}
	}
	return "", identity.Limits{}, false
}

func (c *Caller) launchLimits(r Rule, savedJob string) identity.Limits {
	reach, _ := c.policy.reach(savedJob)
	return identity.Limits{
		Hosts: narrow(narrow(reach.Hosts, r.Hosts), c.limits.Hosts),
		Users: narrow(narrow(reach.Users, r.Users), c.limits.Users),
	}
}

// CoversJob says whether the caller may still use all the hosts and users that a job of theirs was given.
func (c *Caller) CoversJob(job store.Job) bool {
	savedJob := job.GetSavedJob().GetName()
	if savedJob == "" {
		return c.Covers(ForKind(job.GetKind()), job.Limits)
	}
	return slices.ContainsFunc(c.launching(savedJob), func(r Rule) bool {
		limits := c.launchLimits(r, savedJob)
		return allWithin(job.Limits.Hosts, limits.Hosts) && allWithin(job.Limits.Users, limits.Users)
	})
}

func allWithin(patterns, others []string) bool {
	return !slices.ContainsFunc(patterns, func(pattern string) bool { return !within(pattern, others) })
}

// LocalAddressesFor gives the server's own addresses that a job of the caller's may reach.
func (c *Caller) LocalAddressesFor(job store.Job) []string {
	if c == nil || job.GetSavedJob() == nil {
		return c.LocalAddresses(ForKind(job.GetKind()))
	}
	reach, _ := c.policy.reach(job.GetSavedJob().GetName())
	return reach.LocalAddresses
}

// OnlyLaunched says that the caller sees a job for having launched it, and by no other right.
// What it wrote on the server, and what its commands are printing, are then not theirs to read.
func (c *Caller) OnlyLaunched(job store.Job) bool {
	if c != nil && c.whole != nil {
		return c.whole.OnlyLaunched(job)
	}
	reaches := func(r Rule) bool { return r.reaches(job) }
	return job.GetSavedJob() != nil && !slices.ContainsFunc(c.with(View, Cancel, Answer, Approve), reaches)
}
