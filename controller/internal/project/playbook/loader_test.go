package playbook

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

func TestKeywordsPassThroughImportsButNotThroughIncludes(t *testing.T) {
	p := newProject(t, `
-- site.yml --
- {import_playbook: plays/inner.yml, when: w0, tags: t0, vars: {a: import}}
-- plays/inner.yml --
- hosts: all
  become: true
  vars: {a: play, file: one.yml}
  tags: t1
  environment: {A: 1}
  handlers: [{name: handler, debug: }]
  tasks:
    - block:
        - {import_tasks: "{{ file }}", when: w2, tags: "t3, t4", become_user: imp, vars: {i: 1}}
      when: w1
      environment: {B: 2}
      notify: handler
-- plays/one.yml --
- {name: static, debug: , when: [w3], become: "{{ omit }}"}
- name: include
  include_tasks: {file: two.yml, apply: {tags: applied, become: false}}
  when: own
  tags: own
  no_log: true
  vars: {j: 2}
-- plays/two.yml --
- {name: dynamic, debug: }
`)
	play := p.play(t)
	expect(t, "a", play.Vars.Value("a"), "import")
	expect(t, "the handler's when", show(play.Handlers[0].When), "")
	expect(t, "gathering's when", show(play.Gather.When), "w0")
	static := named(t, "static", play.Tasks)
	expect(t, "when", show(static.When), "w0 w1 w2 w3")
	expect(t, "tags", show(static.Tags), "t0 t1 t3 t4")
	expect(t, "environment", show(static.Environment), "{'A': 1} {'B': 2}")
	expect(t, "become if omitted", static.Become.Outer.Value, true)
	expect(t, "notify", static.Notify.Value, "handler")

	include := named(t, "include", play.Tasks)
	included, err := p.Include(include, include.Args)
	if err != nil {
		t.Fatal(err)
	}
	again, _ := p.Include(include, value.DictOf("file", "two.yml"))
	expect(t, "an equal include", again, included)
	dynamic := named(t, "dynamic", included.Steps)
	expect(t, "when", show(dynamic.When), "w0 w1 w2")
	expect(t, "tags", show(dynamic.Tags), "t0 t1 t3 t4 applied")
	expect(t, "no_log", dynamic.NoLog.IsSet(), false)
	expect(t, "become", dynamic.Become.Value, false)
	expect(t, "become_user", dynamic.BecomeUser.Value, "imp")
	expect(t, "vars", showLayers(dynamic.Vars), "{'i': 1} {'j': 2}")
	expect(t, "include parameters", showLayers(dynamic.IncludeParams), "{'j': 2}")
}

func TestRolesBringDependenciesHandlersAndVariables(t *testing.T) {
	p := newProject(t, `
-- site.yml --
- hosts: all
  roles: [base, {role: app, level: 1, vars: {entry: 1}}, {role: base, size: 2}]
  handlers: [{name: play, debug: }]
  tasks: [{import_role: {name: base, tasks_from: other}}]
-- roles/app/meta/main.yml --
dependencies: [{role: base}]
argument_specs: {main: {short_description: App, options: {level: {type: int}}}}
-- roles/app/defaults/main/a.yml --
d: app
-- roles/app/tasks/main.yml --
- {name: app, debug: }
-- roles/app/handlers/main.yml --
- {name: app, debug: }
-- roles/base/defaults/main.yml --
d: base
-- roles/base/tasks/main.yaml --
- {name: base, debug: }
-- roles/base/tasks/other.yml --
- {name: other, debug: }
-- roles/base/handlers/main.yml --
- {name: base, debug: }
`)
	play := p.play(t)
	var titles, handlers []string
	for task := range play.AllTasks() {
		titles = append(titles, value.Str(task.Title()))
	}
	for _, handler := range play.Handlers {
		handlers = append(handlers, value.Str(handler.Title()))
	}
	expect(t, "the tasks", strings.Join(titles, ","), "base,base,Validating arguments against arg spec 'main' - App,app,base,other")
	expect(t, "the handlers", strings.Join(handlers, ","), "base,base,app,base,play,base")
	base, app := play.StaticRoles[0], play.StaticRoles[1]
	dependency := app.Dependencies[0]
	expect(t, "the dependency's key", dependency.Key, base.Key)
	expect(t, "parameters make another key", play.StaticRoles[2].Key != base.Key, true)
	expect(t, "an import may repeat", play.StaticRoles[3].AllowDuplicates, true)
	expect(t, "app's defaults", showLayers(app.Layers().Defaults), "{'d': 'base'} {'d': 'app'}")
	expect(t, "the dependency's defaults", showLayers(dependency.Layers().Defaults), "{'d': 'app'} {'d': 'base'}")
	expect(t, "the dependency's parameters", showLayers(dependency.Layers().Params), "{'level': 1}")
	expect(t, "the dependency's vars", showLayers(dependency.Layers().Vars), "{'entry': 1}")
	expect(t, "app's exported vars", showLayers(app.Exports().Vars), "")
}

func TestEveryWayToWriteArguments(t *testing.T) {
	for task, want := range map[string]string{
		`copy: dest=/a content="x y"`:                                  `copy {'dest': '/a', 'content': 'x y'}`,
		`{ansible.builtin.copy: dest=/a, args: {dest: /b, src: c}}`:    `copy {'dest': '/a', 'src': 'c'}`,
		`shell: A=1 env chdir=/x`:                                      `shell {'chdir': '/x', '_raw_params': 'A=1 env'}`,
		`action: command  ls -l`:                                       `command {'_raw_params': 'ls -l'}`,
		`local_action: {module: stat path=/a, follow: true}`:           `stat {'follow': True, 'path': '/a'} on localhost`,
		`{file: "{{ all }} mode=0644", args: "{{ more }}"}`:            `file {'mode': '0644'} over {{ more }} {{ all }}`,
		`{stat: , module_defaults: {ansible.builtin.stat: {path: a}}}`: `stat {} over {'path': 'a'}`,
		`drover.motd.banner: {text: hi}`:                               `banner {'text': 'hi'}`,
	} {
		got := newProject(t, "-- site.yml --\n- hosts: all\n  tasks:\n  - "+task).play(t).Tasks[0].(*Task)
		text := got.Action.Name + " " + value.Str(got.Args)
		if under := show(append(got.Defaults, got.DynamicArgs...)); under != "" {
			text += " over " + under
		}
		if got.DelegateTo.IsSet() {
			text += " on " + value.Str(got.DelegateTo.Value)
		}
		expect(t, task, text, want)
	}
}

func TestUnsafeTextNeverBecomesATemplate(t *testing.T) {
	play := newProject(t, "-- site.yml --\n- hosts: all\n  tasks:\n  - shell: !unsafe echo {{ a }} chdir={{ b }}\n  - action: !unsafe debug msg={{ a }}").play(t)
	for task := range play.AllTasks() {
		expect(t, value.Str(task.Args)+" is raw", value.IsRaw(task.Args), false)
	}
}

func TestNamesResolveAsInAnsible(t *testing.T) {
	p := newProject(t, `
-- site.yml --
- {hosts: all, roles: [r]}
-- library/ping.py --
-- roles/r/library/ping.py --
-- roles/r/action_plugins/greet.py --
-- collections/ansible_collections/acme/tools/plugins/modules/stat.py --
-- collections/ansible_collections/acme/tools/plugins/modules/net/port.py --
-- collections/ansible_collections/acme/tools/plugins/modules/registry.ps1 --
-- collections/ansible_collections/acme/tools/plugins/modules/registry.py --
-- collections/ansible_collections/acme/tools/meta/runtime.yml --
plugin_routing:
  modules:
    old: {redirect: acme.tools.net.port}
    put: {redirect: ansible.builtin.copy}
    ring: {redirect: acme.tools.ring}
    gone: {tombstone: {warning_text: Use port.}}
`)
	p.play(t)
	for _, c := range []struct {
		name, collection, fqcn string
		kind                   Kind
	}{
		{"ping", "", "ansible.legacy.ping", Bridged},
		{"ansible.legacy.ping", "", "ansible.legacy.ping", Bridged},
		{"ansible.builtin.ping", "", "ansible.builtin.ping", Native},
		{"greet", "", "ansible.legacy.greet", Bridged},
		{"stat", "", "ansible.builtin.stat", Native},
		{"stat", "acme.tools", "acme.tools.stat", Bridged},
		{"debug", "acme.tools", "ansible.builtin.debug", Engine},
		{"acme.tools.old", "", "acme.tools.net.port", Bridged},
		{"acme.tools.put", "", "ansible.builtin.copy", Native},
		{"acme.tools.registry", "", "acme.tools.registry", Unsupported},
	} {
		action, err := p.Resolve(c.name, strings.Fields(c.collection))
		if err != nil || action.FQCN != c.fqcn || action.Kind != c.kind {
			t.Errorf("%s in %q is %+v, %v; want %s of kind %d", c.name, c.collection, action, err, c.fqcn, c.kind)
		}
	}
	ping, _ := p.Resolve("ping", nil)
	expect(t, "the shadowed files", fmt.Sprint(ping.Module.Shadowed), "["+filepath.Join(p.dir, "roles/r/library/ping.py")+"]")
	for name, pattern := range map[string]string{
		"acme.tools.gone": "removed from acme.tools. Use port",
		"acme.tools.ring": "circle",
		"acme.tools.stta": `did you mean "acme.tools.stat"`,
		"acme.toys.stat":  "ansible-galaxy collection install acme.toys",
	} {
		_, err := p.Resolve(name, nil)
		p.expectError(t, err, pattern)
	}
}

func TestFaultsHaveAPlaceACauseAndAHint(t *testing.T) {
	for task, pattern := range map[string]string{
		`{debug: , whne: a}`:                          `^site.yml:3:15: "whne" is not a keyword of a task \| did you mean "when"\?$`,
		`{regsiter: a, debug: }`:                      `did you mean "register"`,
		`cpoy: a=1`:                                   `^site.yml:3:5: there is no module called cpoy \| did you mean "copy"\?$`,
		`{copy: , dest: a}`:                           `parameter of copy, so indent it`,
		`{copy: , stat: }`:                            `two modules, copy and stat`,
		`name: a`:                                     `has no module`,
		`shell: echo it's`:                            `a ' that is never closed`,
		`{debug: , with_itmes: []}`:                   `did you mean "with_items"`,
		`{debug: , loop: [], with_items: []}`:         `has a loop already`,
		`{debug: , loop_control: {loopvar: a}}`:       `did you mean "loop_var"`,
		`{debug: , vars: {a-b: 1}}`:                   `Invalid variable name 'a-b'`,
		`{block: [], with_items: []}`:                 `a block can't have a loop`,
		`{include_tasks: a.yml, become: true}`:        `become is not a keyword of include_tasks .* apply`,
		`import_tasks: stie.yml`:                      `did you mean "site.yml"`,
		`import_tasks: "{{ fact }}"`:                  `site.yml:3:19: fact is undefined .* an include does`,
		`import_tasks: a.yml`:                         `circle: a.yml -> b.yml -> a.yml`,
		`import_role: {name: ring}`:                   `circle: roles/ring/meta/main.yml -> roles/ring/meta/main.yml`,
		`import_role: {name: rign}`:                   `did you mean "ring"`,
		`import_role: {name: r, tasks_from: ../../x}`: `must name a file inside`,
		`include_role: {name: r, task_from: a}`:       `did you mean "tasks_from"`,
		`include: a.yml`:                              `include was removed`,
		`meta: end_role`:                              `only among the tasks of a role`,
		"{debug: , a: 1}\n  - {debug: , b: 1}":        `"a" is not.*\n.*"b" is not`,
	} {
		p := newProject(t, "-- site.yml --\n- hosts: all\n  tasks:\n  - "+task+`
-- a.yml --
- import_tasks: b.yml
-- b.yml --
- import_tasks: a.yml
-- roles/ring/meta/main.yml --
dependencies: [ring]
-- roles/r/tasks/main.yml --
`)
		_, err := p.load()
		p.expectError(t, err, pattern)
	}
}

func TestOnlyRefusalsThatAreSureStopAPlay(t *testing.T) {
	for task, pattern := range map[string]string{
		`copy: {dset: a}`:                   `site.yml:3:12: copy has no parameter "dset" \| did you mean "dest"`,
		`copy: {dest: a, when: b}`:          `keyword of the task`,
		`win_ping:`:                         `Windows`,
		`subversion: {repo: a}`:             `subversion is not native, and ansible-core was not found`,
		`{ping: , connection: kubectl}`:     `the connection kubectl is not supported`,
		`{ping: , debugger: always}`:        `debugger is not supported`,
		`{ping: , no_log: secret}`:          `no_log must be true or false`,
		"ping:\n  strategy: debug":          `the strategy debug is not supported`,
		`meta: flush_handler`:               `did you mean "flush_handlers"`,
		`{win_ping: , when: a}`:             `^$`,
		`{win_ping: , tags: never}`:         `^$`,
		`{win_ping: , ignore_errors: true}`: `^$`,
		`{block: [win_ping: ], rescue: []}`: `^$`,
	} {
		p := newProject(t, "-- site.yml --\n- hosts: all\n  tasks:\n  - "+task)
		p.expectError(t, p.Preflight(p.play(t), Tags{}), pattern)
	}
}

func TestEndlessIncludesAndImportBombsEnd(t *testing.T) {
	p := newProject(t, "-- site.yml --\n- {hosts: all, tasks: [include_tasks: a.yml]}\n-- a.yml --\n- include_tasks: a.yml")
	var err error
	for steps := p.play(t).Tasks; err == nil; {
		var included *Included
		included, err = p.Include(steps[0].(*Task), steps[0].(*Task).Args)
		steps = included.Steps
	}
	p.expectError(t, err, "more than the limit of 500 levels")

	p = newProject(t, "-- site.yml --\n- {hosts: all, tasks: [import_tasks: 0.yml]}\n-- 9.yml --\n")
	for i := range 9 {
		p.write(t, fmt.Sprint(i, ".yml"), []byte(strings.Repeat(fmt.Sprintf("- import_tasks: %d.yml\n", i+1), 10)))
	}
	p.stepLimit = 1000
	_, err = p.load()
	p.expectError(t, err, "more than the limit of 1000 tasks")
}

func TestKeywordsWithoutEffectAreReported(t *testing.T) {
	p := newProject(t, "-- site.yml --\n- {import_playbook: a.yml, become: true}\n-- a.yml --\n- {hosts: all, tasks: [{import_tasks: b.yml, register: x}]}\n-- b.yml --\n")
	p.play(t)
	expect(t, "the warnings", strings.Join(p.warnings, "; "), "become has no effect on import_playbook; register has no effect on import_tasks")
}

func TestTagSelection(t *testing.T) {
	tasks := []string{"", "a", "a b", "always", "never", "never a"}
	for _, c := range []struct{ only, skip, want string }{
		{"", "", "111100"}, {"a", "", "011101"}, {"a", "b", "010101"}, {"tagged", "", "011100"}, {"untagged", "", "100100"},
		{"never", "", "000111"}, {"", "always", "111000"}, {"", "all", "000100"}, {"", "tagged", "100000"}, {"", "untagged", "011100"},
	} {
		got := ""
		for _, tags := range tasks {
			got += map[bool]string{true: "1", false: "0"}[Tags{strings.Fields(c.only), strings.Fields(c.skip)}.Selects(strings.Fields(tags))]
		}
		expect(t, fmt.Sprintf("--tags %q --skip-tags %q", c.only, c.skip), got, c.want)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("- {hosts: all, roles: [{role: r, a: 1}], tasks: [{block: [{shell: a=1 b, with_items: [1]}], rescue: [import_role: name=r]}]}")
	f.Add("- {hosts: [a], vars_prompt: {name: a}, validate_argspec: true, handlers: [{action: {module: debug}, listen: a}], module_defaults: {group/a: {}}}")
	f.Add("- {import_playbook: site.yml, tags: [a]}\n- {hosts: a, tasks: [{include_role: {name: r, apply: {tags: a}}}, include_tasks: site.yml]}")
	f.Fuzz(func(t *testing.T, text string) {
		p := newProject(t, "-- roles/r/tasks/main.yml --\n- debug:")
		p.write(t, "site.yml", []byte(text))
		book, err := p.load()
		if err == nil && len(book.Plays) == 0 {
			t.Error("no plays, and no error")
		}
		for _, play := range book.Plays {
			_ = p.Preflight(play, Tags{})
			for task := range play.AllTasks() {
				if task.Action.Is(IncludeTasks) || task.Action.Is(IncludeRole) {
					_, _ = p.Include(task, task.Args)
				}
			}
		}
	})
}
