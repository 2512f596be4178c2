package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/internal/diag"
)

// Reload takes the rules and projects of new settings, for open calls and running jobs too.
func (s *Server) Reload(config Config) {
	reach := map[string]access.Reach{}
	for _, project := range config.Projects {
		if s.options.Lab { // Its hosts are this machine.
			project.LocalAddresses = []string{job.AllLocalAddresses}
		}
		reach[project.Name] = project.Reach
	}
	s.Policy.SetProjects(reach)
	s.Policy.SetRules(config.Rules)
	s.Service.Projects.Configure(config.Projects)
}

// validateProjects gives the faults of each project, and of each rule that names one that is not there.
func (c Config) validateProjects(path string, names []string, places, rulePlaces []yaml.Node) (problems []error) {
	at := func(node yaml.Node) diag.Pos { return diag.Pos{File: path, Line: node.Line, Col: node.Column} }
	if len(places) != len(c.Projects) {
		return []error{diag.Errorf(diag.Pos{File: path}, "one of the projects is empty; give it a name and git, or remove it")}
	}
	for i, project := range c.Projects {
		problems = append(problems, diag.At(at(places[i]), project.Validate(c.Projects)))
	}
	for i, rule := range c.Rules {
		for _, name := range rule.ProjectPatterns() {
			if !strings.ContainsAny(name, "*?[") && !slices.Contains(names, name) {
				hint := cmp.Or(diag.DidYouMean(name, names), "add it to projects")
				problems = append(problems, diag.At(at(rulePlaces[i]), fmt.Errorf("there is no project %q; %s", name, hint)))
			}
		}
	}
	return problems
}

func (c Config) projectNames() (names []string) {
	for _, project := range c.Projects {
		names = append(names, project.Name)
	}
	return names
}
