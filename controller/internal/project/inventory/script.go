package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/diag"
)

func (r reader) script(ctx context.Context) error {
	data, err := r.run(ctx, "--list")
	if err != nil {
		return err
	}
	top, err := r.object(data)
	if err != nil {
		return err
	}
	if err := checkMeta(top); err != nil {
		return fmt.Errorf("%s: %w", r.path, err)
	}
	return r.listing(top, func(host string) ([]byte, error) { return r.run(ctx, "--host", host) })
}

// checkMeta refuses a _meta that can't be read as it was meant, which would leave hosts without their variables.
func checkMeta(top *value.Dict) error {
	meta := top.Dict("_meta")
	if meta == nil && top.Has("_meta") {
		return fmt.Errorf("_meta must be an object, not a %s", value.TypeName(top.Value("_meta")))
	}
	if profile := meta.Value("profile"); profile != nil && profile != "inventory_legacy" {
		return fmt.Errorf("_meta.profile must be inventory_legacy or left out, not %s", value.Repr(profile))
	}
	if hostvars := meta.Value("hostvars"); hostvars != nil && meta.Dict("hostvars") == nil {
		return fmt.Errorf("_meta.hostvars must be an object with a key for each host, not a %s", value.TypeName(hostvars))
	}
	return nil
}

// capped fails the write that would take it past the limit on a file's size.
type capped struct{ data []byte }

func (c *capped) Write(p []byte) (int, error) {
	if len(c.data)+len(p) > source.MaxSize {
		return 0, fmt.Errorf("it printed more than %d MiB", source.MaxSize>>20)
	}
	c.data = append(c.data, p...)
	return len(p), nil
}

func (r reader) run(ctx context.Context, args ...string) ([]byte, error) {
	if withheld.InJob() {
		if text, _ := os.ReadFile(r.path); bytes.HasPrefix(text, []byte("#!")) {
			if err := withheld.Script(".", string(text)); err != nil {
				return nil, fmt.Errorf("the inventory script %s: %w", r.path, err)
			}
		}
	}
	var stdout, stderr capped
	cmd := exec.CommandContext(ctx, r.path, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second // A daemon that it starts may keep the pipes open.
	err := cmd.Run()
	const shown = 4096
	said := bytes.TrimRight(append([]byte("\n"), stderr.data[max(0, len(stderr.data)-shown):]...), "\n")
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, withheld.Explain(fmt.Errorf("the inventory script %s %s failed: %w%s", r.path, strings.Join(args, " "), err, said))
	}
	if len(said) > 0 && r.options.Config.ShowScriptStderr && r.options.Warn != nil {
		r.options.Warn(fmt.Errorf("the inventory script %s says: %s", r.path, said[1:]))
	}
	return stdout.data, nil
}

func (r reader) object(data []byte) (*value.Dict, error) {
	v, err := r.options.Loader.Parser().ParseJSON(data, r.path+" (output)")
	dict, ok := v.(*value.Dict)
	if err == nil && !ok {
		err = fmt.Errorf("%s must print a JSON object, not a %s", r.path, value.TypeName(v))
	}
	return dict, err
}

// listing reads what a script prints for --list. Where that has no variables
// for the hosts, askHost, if there is one, is called for each.
func (r reader) listing(top *value.Dict, askHost func(string) ([]byte, error)) (err error) {
	var hosts unique[string]
	for key, body := range top.All() {
		if key == "_meta" {
			continue
		}
		names, err := r.listedGroup(value.Str(key), body)
		if err != nil {
			return fmt.Errorf("%s: in the group %s: %w", r.path, value.Str(key), err)
		}
		hosts.add(names...)
	}
	hostvars := top.Dict("_meta").Dict("hostvars")
	if hostvars == nil && askHost != nil {
		if hostvars, err = r.askEach(hosts.items, askHost); err != nil {
			return err
		}
	}
	for _, name := range hosts.items {
		if v, given := hostvars.Get(name); given && hostvars.Dict(name) == nil {
			return fmt.Errorf("%s: the variables of the host %s must be an object, not a %s", r.path, name, value.TypeName(v))
		}
		h := r.hostByName[name]
		h.vars = r.combine(h.vars, hostvars.Dict(name))
	}
	return nil
}

func (r reader) askEach(hosts []string, askHost func(string) ([]byte, error)) (*value.Dict, error) {
	answers := make([]*value.Dict, len(hosts))
	tasks, failed := errgroup.WithContext(context.Background())
	tasks.SetLimit(runtime.NumCPU())
	for i, host := range hosts {
		tasks.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			data, err := askHost(host)
			if err == nil && len(bytes.TrimSpace(data)) > 0 {
				answers[i], err = r.object(data)
			}
			return err
		})
	}
	err := tasks.Wait()
	hostvars := value.NewDict(len(hosts))
	for i, host := range hosts {
		if answers[i] != nil {
			hostvars.Set(host, answers[i])
		}
	}
	return hostvars, err
}

// listedGroup adds a group and returns the names of its hosts.
func (r reader) listedGroup(name string, v value.Value) ([]string, error) {
	g := r.addGroup(name)
	body, isObject := v.(*value.Dict)
	if !isObject {
		body = value.DictOf("hosts", v)
	} else if !body.Has("hosts") && !body.Has("vars") && !body.Has("children") {
		body = value.DictOf("hosts", value.NewList(name), "vars", body) // A host, with its variables.
	}
	hosts, err := listedNames(body, "hosts")
	if err != nil {
		return nil, err
	}
	children, err := listedNames(body, "children")
	if err != nil {
		return nil, err
	}
	if body.Has("vars") && body.Dict("vars") == nil {
		return nil, fmt.Errorf("vars must be an object, not a %s", value.TypeName(body.Value("vars")))
	}
	err = errors.Join(r.addHosts(g, hosts, 0, nil), r.setGroupVars(g, body.Dict("vars")))
	for _, child := range children {
		err = errors.Join(err, r.addChild(g, r.addGroup(child)))
	}
	return hosts, err
}

func listedNames(body *value.Dict, key string) ([]string, error) {
	v, present := body.Get(key)
	items, ok := value.Sequence(v)
	if present && !ok {
		return nil, fmt.Errorf("%s must be a list, not a %s", key, value.TypeName(v))
	}
	names := make([]string, len(items))
	for i, item := range items {
		var err error
		if names[i], err = nameAt(item, "listed", diag.Pos{}); err != nil {
			return nil, err
		}
	}
	return names, nil
}
