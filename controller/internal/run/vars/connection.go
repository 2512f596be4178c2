package vars

import (
	"cmp"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Delegate is the host that a task is delegated to, and its variables.
type Delegate struct {
	Name  string
	Scope *Scope
}

// DelegateWith gives the scope a way to find its task's delegate, or nil if it has none just now.
func (s *Scope) DelegateWith(find func() *Delegate) { s.findDelegate = find }

func (s *Scope) delegate() *Delegate {
	find := s.findDelegate
	if find == nil {
		return nil
	}
	// delegate_to may itself use ansible_host.
	s.findDelegate = nil
	defer s.DelegateWith(find)
	return find()
}

// implied gives a task's connection variables where the user has set none.
// They describe the host that the task runs on, which may be a delegate.
func (s *Scope) implied(name string) (value.Value, bool) {
	if s.task == nil {
		return nil, false
	}
	switch name {
	case "ansible_host", "ansible_ssh_host", "ansible_user", "ansible_ssh_user", "ansible_port", "ansible_connection", "ansible_shell_executable":
		if delegate := s.delegate(); delegate != nil {
			s.noteData()
			v, ok := delegate.Scope.Var(name)
			return foreign{delegate.Scope, v}, ok
		}
		return s.ownConnection(name)
	case "ansible_delegated_vars":
		if delegate := s.delegate(); delegate != nil {
			s.noteData()
			return value.Freeze(value.DictOf(delegate.Name, foreignScope{delegate.Scope})), true
		}
	}
	return nil, false
}

func (s *Scope) ownConnection(name string) (value.Value, bool) {
	switch name {
	case "ansible_host", "ansible_ssh_host":
		if v, ok := s.Explicit("ansible_host"); ok {
			return v, true
		}
		return s.Explicit("inventory_hostname")
	case "ansible_user", "ansible_ssh_user":
		if v, ok := s.Explicit("ansible_user"); ok {
			return v, true
		}
		user := cmp.Or[value.Value](s.task.RemoteUser.Value, s.store.Config.RemoteUser)
		return user, user != ""
	case "ansible_connection":
		return cmp.Or[value.Value](s.task.Connection.Value, s.store.Config.Transport), true
	case "ansible_shell_executable":
		return s.store.Config.Executable, true
	}
	return nil, false
}

// foreign is a value that is rendered with another host's variables.
type foreign struct {
	scope *Scope
	raw   value.Value
}

func (f foreign) Bind(r value.Resolver) value.Value { return r.Lazily(f.scope, f.raw) }

// foreignScope is all the variables of another host.
type foreignScope struct{ scope *Scope }

func (f foreignScope) Bind(r value.Resolver) value.Value { return &oneHost{f.scope, r} }
