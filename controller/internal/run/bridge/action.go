package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/plugins/spec"
)

func (b *Bridge) runAction(ctx context.Context, t *actions.Task, async int) (actions.Result, error) {
	tmp, err := b.remoteTmp(t)
	if err != nil {
		return actions.Result{}, err
	}
	if err := b.actions.Acquire(ctx, 1); err != nil {
		return actions.Result{}, err
	}
	defer b.actions.Release(1)
	plugin, role := t.Action.ActionPlugin, value.Value(nil)
	if r := t.Written.Role; r != nil {
		role = value.DictOf("name", r.Name, "path", r.Path)
	}
	c := &call{
		codec: codec{resolver: t.Vars}, scope: t.Scope, warn: t.Host.Warn, print: b.Print,
		request: value.DictOf(
			"op", "action", "name", plugin.FQCN(), "action", t.Action.Written, "resolved", t.Action.FQCN, "args", t.Args,
			"authored", value.ListOf(t.Authored),
			"check", t.Check, "diff", t.Diff, "no_log", t.NoLog, "async", async, "delegate", t.Delegate, "local", t.Host.Local(),
			"search_path", value.ListOf(t.SearchPath), "collections", value.ListOf(t.Written.Collections), "role", role, "remote_tmp", tmp,
		),
		serve: func(question string, args *value.Dict) (value.Value, error) {
			return b.serveAction(ctx, t, question, args)
		},
	}
	if t.NoLog {
		c.print = func(string) {}
	}
	answer, err := b.call(ctx, c)
	if raised, ok := errors.AsType[*Error](b.noteShadowed(err, content.Action, plugin.Name)); ok {
		result := raised.result.Clone()
		result.Update(value.DictOf("changed", value.Truth(result.Value("changed")), "exception", raised.traceback))
		return actions.Result{Values: result}, raised
	} else if err != nil {
		return actions.Result{}, fmt.Errorf("the action plugin %s failed: %w", t.Action.Written, err)
	}
	values, _ := answer.(*value.Dict)
	result := actions.Result{
		Values: values,
		NoLog:  value.Truth(values.Value("_ansible_no_log")),
		Show:   value.Truth(values.Value("_ansible_verbose_always")),
	}
	for _, key := range values.Keys() {
		if name := value.Str(key); strings.HasPrefix(name, "_ansible_") || name == "unreachable" {
			values.Delete(key)
		}
	}
	return result, t.ChangeInventory(values)
}

// serveAction does on the host what an action plugin asks of its connection.
func (b *Bridge) serveAction(ctx context.Context, t *actions.Task, question string, args *value.Dict) (value.Value, error) {
	call, local := remote.Call{}, value.Str(args.Value("local"))
	switch question {
	case "module":
		return b.runModuleFor(ctx, t, args)
	case "exec":
		call.Module = spec.BridgedExec
	case "put":
		info, err := os.Stat(local)
		if err != nil {
			return nil, err
		}
		call.Module = spec.BridgedPut
		call.Sources = []remote.Source{{Size: info.Size(), Open: func() (io.ReadSeekCloser, error) { return os.Open(local) }}}
	case "fetch":
		file, err := os.Create(local)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		call.Module, call.Data = spec.BridgedFetch, file
	}
	result, err := t.Host.Step(ctx, call, args.Dict("args"))
	if err == nil && value.Truth(result.Value("failed")) {
		err = errors.New(value.Str(result.Value("msg")))
	}
	return result, err
}

// runModuleFor runs a module for an action plugin, natively if the native one would take the call as it is.
func (b *Bridge) runModuleFor(ctx context.Context, t *actions.Task, request *value.Dict) (value.Value, error) {
	m := moduleRun{
		name: value.Str(request.Value("name")), args: request.Dict("args"), background: value.Truth(request.Value("background")),
		check: value.Truth(request.Value("check")), diff: value.Truth(request.Value("diff")),
	}
	for name, v := range request.Dict("env").All() {
		m.env = append(m.env, value.Str(name)+"="+value.Str(v))
	}
	module, err := b.Content.Find(content.Query{Kind: content.Module, Name: m.name, Collections: t.Written.Collections})
	if err != nil {
		return nil, fmt.Errorf("the module %s can't be used: %w", m.name, err)
	}
	native, isNative := spec.Lookup(module.FQCN())
	if isNative && module.Collection != content.Legacy && native.Name != t.Name && m.check == t.Check && len(playbook.Lacking(native, m.args)) == 0 {
		run := t.Host.Step
		if m.background {
			run = t.Host.Run
		}
		// The others have a half on the controller, which the action plugin has done in Ansible's way.
		if _, hasHalf := actions.Find(native.Name); !hasHalf || native.GathersFacts {
			return withoutOrders(run(ctx, remote.Call{Module: native.Name, Env: m.env}, m.args))
		}
	}
	m.module = module
	return withoutOrders(b.runModule(ctx, t, m))
}

// withoutOrders keeps a host from changing the inventory through an action plugin that passes its result on.
func withoutOrders(result *value.Dict, err error) (value.Value, error) {
	if err != nil {
		return nil, err
	}
	result.Delete("add_host")
	result.Delete("add_group")
	return result, nil
}
