package vars

import (
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
)

// stacking is all that goes into a scope. Any part may be missing.
type stacking struct {
	dir     string
	listed  listed
	learned *learned
	// publicDefaults and publicVars are what the play's roles give to all its tasks, and role what the task's own gives.
	publicDefaults, publicVars []Layer
	included                   published
	role                       playbook.RoleLayers
	play                       []Layer
	task                       []playbook.Layer
	params                     []playbook.Layer
	loops                      []Layer     // The loop variables of the includes around the task.
	hosts                      *value.Dict // ansible_play_hosts and its kin.
	magic                      []*value.Dict
}

// stack is the order of precedence, lowest first.
func (s *Store) stack(parts stacking) *Scope {
	learned := parts.learned
	if learned == nil {
		learned = &noneLearned
	}
	scope := &Scope{store: s, dir: parts.dir, layers: make([]Layer, 0, 16+len(parts.listed.layers))}
	scope.layers = append(scope.layers, parts.publicDefaults...)
	scope.layers = append(scope.layers, parts.included.defaults...)
	scope.addAll(parts.role.Defaults)
	scope.layers = append(scope.layers, parts.listed.layers...)
	if s.Config.InjectFactsAsVars {
		scope.add("facts", learned.facts, true)
	} else if local, ok := learned.facts.Get("ansible_local"); ok {
		scope.add("facts", value.DictOf("ansible_local", local), true)
	}
	scope.add("facts", learned.named, true)
	scope.layers = append(scope.layers, parts.play...)
	scope.layers = append(scope.layers, parts.publicVars...)
	scope.layers = append(scope.layers, parts.included.vars...)
	scope.addAll(parts.role.Vars)
	scope.addAll(parts.task)
	scope.layers = append(scope.layers, learned.included...)
	scope.layers = append(scope.layers, learned.set...)
	scope.addAll(parts.role.Params)
	scope.addAll(parts.params)
	scope.layers = append(scope.layers, parts.loops...)
	scope.layers = append(scope.layers, s.Extra...)
	scope.add(magicLabel, s.Run, false)
	scope.add(magicLabel, value.DictOf("playbook_dir", parts.dir), false)
	// add_host and group_by make the names of hosts and groups out of what hosts say.
	scope.add(magicLabel, parts.listed.identity, true)
	scope.add(magicLabel, parts.hosts, true)
	for _, magic := range parts.magic {
		scope.add(magicLabel, magic, false)
	}
	return scope
}

var noneLearned learned

// own is stack for a scope that one goroutine keeps to itself.
func (s *Store) own(parts stacking) *Scope {
	scope := s.stack(parts)
	scope.reading = new(reading)
	return scope
}

// HostScope is a host's variables outside any play. dir is the playbook's folder.
func (s *Store) HostScope(host *Host, dir string) (*Scope, error) {
	listed, learned := host.snapshot(dir)
	return s.own(stacking{dir: dir, listed: listed, learned: learned}), listed.err
}
