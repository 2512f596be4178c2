package facts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/sdktest"
	"github.com/drover-project/drover/plugins/spec"
)

type args = map[string]any

// run returns the facts and the warnings.
func run(t testing.TB, root tree, all []collector, a args, env ...string) (map[string]any, string) {
	t.Helper()
	if env == nil {
		env = []string{"HOME=" + t.TempDir()}
	}
	reply := sdktest.Run(t, setup(root, all), sdktest.Call{Args: a, Env: env})
	if reply.Failed {
		t.Fatal(reply.Msg)
	}
	var facts map[string]any
	if err := json.Unmarshal(spec.AppendJSON(nil, reply.Values.Get("ansible_facts")), &facts); err != nil {
		t.Fatal(err)
	}
	return facts, fmt.Sprint(reply.Values.Get("warnings"))
}

// plant makes files. Content that starts with #! is a program, and "-> x" a link.
func plant(t testing.TB, files map[string]string) tree {
	root := t.TempDir()
	for name, content := range files {
		path, mode := filepath.Join(root, name), os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(content), mode))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return tree(root)
}

func TestABadCollectorCostsOnlyItsOwnFacts(t *testing.T) {
	var started atomic.Int32
	release := make(chan struct{})
	defer close(release)
	hangs := "hangs in " + t.TempDir()
	all := []collector{
		{"good", "env", func(context.Context, *host) (sdk.Values, error) { return sdk.NewValues("good", 1), nil }},
		{"failing", "env", func(context.Context, *host) (sdk.Values, error) { return nil, errors.New("no such key") }},
		{"crashing", "env", func(context.Context, *host) (sdk.Values, error) { panic("index out of range") }},
		{hangs, "env", func(context.Context, *host) (sdk.Values, error) {
			started.Add(1)
			<-release
			return nil, nil
		}},
	}
	for range 20 {
		facts, warnings := run(t, "", all, args{"gather_timeout": 1})
		for _, want := range []string{"failing facts are missing: no such key", "crashed: index out of range", hangs} {
			if !strings.Contains(warnings, want) || facts["ansible_good"] != 1.0 {
				t.Fatalf("got %v with the warnings %s; want %q", facts, warnings, want)
			}
		}
	}
	if started.Load() != 1 {
		t.Errorf("the stuck collector was started %d times", started.Load())
	}
}

// The answers are Ansible's.
func TestSubsets(t *testing.T) {
	for asked, want := range map[string]string{
		"all":                       "distribution env hardware network pkg_mgr platform",
		"!hardware":                 "distribution env pkg_mgr platform",
		"!min":                      "",
		"network":                   "distribution env network pkg_mgr platform",
		"!all,!min,network":         "distribution network platform",
		"!all,!min,mounts":          "hardware platform",
		"!all,!min,pkg_mgr":         "distribution pkg_mgr",
		"!all,!min,kernel":          "platform",
		"!all,!unknown":             "distribution env pkg_mgr platform",
		"all,!distribution,!mounts": "distribution env hardware network pkg_mgr platform",
		"all,!min":                  "distribution hardware network platform",
	} {
		chosen, err := choose(collectors(), strings.Split(asked, ","))
		names := slices.DeleteFunc(strings.Fields("distribution env hardware network pkg_mgr platform"), func(name string) bool {
			return !slices.ContainsFunc(chosen, func(c collector) bool { return c.subset == name })
		})
		if got := strings.Join(names, " "); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", asked, got, err, want)
		}
	}
	if _, err := choose(collectors(), []string{"netwrok"}); err == nil || !strings.Contains(err.Error(), "network") {
		t.Errorf("a misspelt subset: got %v", err)
	}
}

func TestFilter(t *testing.T) {
	facts, _ := run(t, "", collectors(), args{"gather_subset": "!all,!min,user", "filter": []string{"user_?id", "ansible_real_u*"}})
	if got := fmt.Sprint(slices.Sorted(maps.Keys(facts))); got != "[ansible_real_user_id ansible_user_gid ansible_user_uid]" {
		t.Errorf("got %s", got)
	}
}

func TestLocalFacts(t *testing.T) {
	dir := plant(t, map[string]string{
		"a.fact": `{"n": 1}`, "b.fact": "\ufeff[s]\r\nKey = 1\r\n\r\nlong: x\r\n  y\r\n", "c.fact": "#!/bin/sh\necho '[true]'",
		"failing.fact": "#!/bin/sh\nexit 3", "prose.fact": "hello", "other.txt": "{}",
	})
	facts, warnings := run(t, "", collectors(), args{"gather_subset": "!all,!min,local", "fact_path": string(dir)})
	local := facts["ansible_local"].(map[string]any)
	if got := fmt.Sprint(len(local), local["a"], local["b"], local["c"]); got != "5 map[n:1] map[s:map[key:1 long:x\ny]] [true]" {
		t.Errorf("got %q", got)
	}
	if !strings.Contains(warnings, "failing.fact") || !strings.Contains(warnings, "prose.fact: it is not JSON, and line 1 is not INI") {
		t.Errorf("got the warnings %s", warnings)
	}
}

func TestPythonStartsOnlyWhenItHasChanged(t *testing.T) {
	script := "#!/bin/sh\necho >>$HOME/starts\necho '{\"python_version\": \"%s\"}'"
	home := plant(t, map[string]string{"python": fmt.Sprintf(script, "3.9.1")})
	ask := func() string {
		facts, _ := run(t, "", collectors(), args{"gather_subset": "!all,!min,platform", "python_interpreter": home.path("/python")}, "HOME="+string(home))
		starts, _ := os.ReadFile(home.path("/starts"))
		return fmt.Sprint(facts["ansible_python_version"], "/", len(starts))
	}
	got := []string{ask(), ask()}
	if err := os.WriteFile(home.path("/python"), fmt.Appendf(nil, script, "3.10.2"), 0o755); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(append(got, ask())); got != "[3.9.1/1 3.9.1/1 3.10.2/2]" {
		t.Errorf("got %s", got)
	}
}

func TestHardwareOfAServer(t *testing.T) {
	var cpuinfo string
	for i := range 8 {
		cpuinfo += fmt.Sprintf("processor\t: %d\nphysical id\t: %d\nsiblings\t: 4\ncpu cores\t: 2\n\n", i, i/4)
	}
	root := plant(t, map[string]string{
		"proc/cpuinfo": cpuinfo, dmiDir + "/chassis_type": "23\n", dmiDir + "/product_name": "VMware7,1\n",
		"sys/block/sda/size": "41943040\n", "sys/block/sda/sda1/size": "2048\n", "dev/disk/by-uuid/abc": "-> ../../sda1",
		"proc/self/mounts":    "proc /proc proc rw 0 0\n/dev/sda1 /no\\040where ext4 rw 0 0\n/dev/sda1 /part ext4 ro 0 0\n",
		"proc/self/mountinfo": "21 1 8:1 / /no\\040where rw - ext4 /dev/sda1 rw\n22 1 8:1 /srv /part ro - ext4 /dev/sda1 rw\n",
	})
	facts, _ := run(t, root, collectors(), args{"gather_subset": "!all,!min,hardware,virtual"})
	disk := facts["ansible_devices"].(map[string]any)["sda"].(map[string]any)
	partition := disk["partitions"].(map[string]any)["sda1"].(map[string]any)
	got := fmt.Sprintln(facts["ansible_processor_count"], facts["ansible_processor_cores"], facts["ansible_processor_threads_per_core"],
		facts["ansible_processor_vcpus"], facts["ansible_form_factor"], facts["ansible_virtualization_type"],
		disk["size"], partition["size"], partition["uuid"], facts["ansible_mounts"])
	want := "2 2 2 8 Rack Mount Chassis VMware 20.00 GB 1.00 MB abc " +
		"[map[device:/dev/sda1 dump:0 fstype:ext4 mount:/no where options:rw passno:0 uuid:abc] " +
		"map[device:/dev/sda1 dump:0 fstype:ext4 mount:/part options:ro,bind passno:0 uuid:abc]]\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func FuzzParseSections(f *testing.F) {
	f.Add("[DEFAULT]\na=1\n[s]\nb: 2\n  c\n")
	f.Fuzz(func(t *testing.T, text string) {
		if sections, err := parseSections(text); (sections == nil) == (err == nil) {
			t.Errorf("got %v and %v", sections, err)
		}
	})
}

func BenchmarkSetup(b *testing.B) {
	module, call := Modules()[0], sdktest.Call{Env: []string{"HOME=" + b.TempDir()}}
	sdktest.Run(b, module, call)
	for b.Loop() {
		sdktest.Run(b, module, call)
	}
}
