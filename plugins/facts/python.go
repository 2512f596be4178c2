package facts

import (
	"context"
	"os/exec"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

const describePython = `import json, sys
try:
    import _ssl as ssl
except ImportError:
    ssl = None
v = list(sys.version_info)
print(json.dumps({"python_version": "%d.%d.%d" % tuple(v[:3]), "python": {
    "version": dict(zip("major minor micro releaselevel serial".split(), v)), "version_info": v,
    "executable": sys.executable, "has_sslcontext": bool(ssl), "type": sys.implementation.name}}))`

// pythonFacts gives the one fact of that name. A host with no Python has none.
func pythonFacts(name string) func(context.Context, *host) (sdk.Values, error) {
	return func(ctx context.Context, h *host) (_ sdk.Values, err error) {
		h.pythonOnce.Do(func() {
			var said string
			if said, err = h.describe(ctx, "", h.pythons(), "-Ic", describePython); err == nil {
				h.python, err = spec.ParseValues([]byte(said))
			}
		})
		if !h.python.Has(name) {
			return nil, err
		}
		return sdk.NewValues(name, h.python.Get(name)), nil
	}
}

// discoveredPython gives the path of the Python that works, if the controller has asked with "auto".
func (h *host) discoveredPython(ctx context.Context) (path string, found bool) {
	if !strings.HasPrefix(h.args.PythonInterpreter, "auto") {
		return "", false
	}
	facts, _ := pythonFacts("python")(ctx, h) // A host with no Python has no such fact.
	python, _ := facts.Get("python").(sdk.Values)
	path, found = python.Get("executable").(string)
	return path, found
}

// pythons lists the interpreters in the order in which Ansible would pick them.
func (h *host) pythons() []string {
	names := spec.Pythons(h.args.PythonCandidates)
	lookPath := exec.LookPath // Discovery goes by the login's PATH, not the task's.
	if chosen := h.args.PythonInterpreter; chosen != "" && !strings.HasPrefix(chosen, "auto") {
		names = []string{strings.TrimPrefix(chosen, "/usr/bin/env ")}
		lookPath = h.task.LookPath
	}
	var paths []string
	for _, name := range names {
		if path, err := lookPath(name); err == nil && tree("").exists(path) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
