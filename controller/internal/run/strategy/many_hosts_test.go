package strategy_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
)

func TestHostsInFlightFollowTheWork(t *testing.T) {
	const hosts = 2500
	for takes, want := range map[time.Duration]int{50 * time.Millisecond: 1023, 5 * time.Second: hosts} {
		var mu sync.Mutex
		var flying, most int
		count := func(more int) {
			mu.Lock()
			defer mu.Unlock()
			flying += more
			most = max(most, flying)
		}
		o := runtest.Run(t, runtest.Scenario{
			Playbook: runtest.Tasks("tasks: [command: work]"), Hosts: hosts,
			Takes: func(remotetest.Run) time.Duration {
				count(1)
				time.AfterFunc(takes-time.Millisecond, func() { count(-1) })
				return takes
			},
		}).WantExit(t, engine.ExitOK)
		if most != want || len(o.Runs) != hosts {
			t.Errorf("a task of %v ran on %d hosts, %d at once, and not %d", takes, len(o.Runs), most, want)
		}
	}
}

func TestHostListsFollowFailuresAndBatches(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{Hosts: 6, Answer: onH1, Playbook: runtest.Tasks(`serial: 3
tasks: [
		{command: bad}, {meta: end_host, when: "inventory_hostname == 'h2'"},
		{command: "{{ ansible_play_hosts | join }}/{{ ansible_play_batch | join }}/{{ ansible_play_hosts_all | length }}"}]`)})
	for host, want := range map[string]string{"h3": "bad h3h4h5h6/h3/6", "h4": "bad h2h3h4h5h6/h4h5h6/6"} {
		if got := o.Commands(host); got != want {
			t.Errorf("%s ran %q, not %q", host, got, want)
		}
	}
}

func TestHashesMergeAlikeAfterManyVariables(t *testing.T) {
	files := map[string]string{"scalar.yml": "{reset: 0}", "last.yml": "{reset: {new: 1}, included: {last: 1}}"}
	tasks := "{set_fact: {set: {old: 1}}}, {include_vars: first.yml}, "
	files["first.yml"] = "{reset: {old: 1}, included: {first: 1}}"
	for i := range 100 {
		files[fmt.Sprintf("v%d.yml", i)] = fmt.Sprintf("{v%d: 1}", i)
		files[fmt.Sprintf("roles/r%d/defaults/main.yml", i)] = fmt.Sprintf("{public: {r%d: 1, last: %d}}", i, i)
		tasks += fmt.Sprintf("{set_fact: {s%d: 1}}, {include_vars: v%d.yml}, {include_role: {name: r%d, public: true}}, ", i, i, i)
	}
	tasks += `{set_fact: {set: {new: 1}}}, {include_vars: scalar.yml}, {include_vars: last.yml},
		{command: "{{ [set, included, reset] | map('join', '+') | join(' ') }} {{ public | length }} {{ public.last }}"}`
	o := runtest.Run(t, runtest.Scenario{
		Playbook: runtest.Tasks("vars: {set: {play: 1}, reset: {play: 1}}\ntasks: [" + tasks + "]"), Files: files,
		Configure: func(c *config.Config) { c.HashBehaviour = "merge" },
	}).WantExit(t, engine.ExitOK)
	if got, want := o.Commands("h1"), "play+new first+last play+new 101 99"; got != want {
		t.Errorf("got %q, not %q", got, want)
	}
}

func TestManyFilesOfOneGroupMergeAsAFewDo(t *testing.T) {
	files := map[string]string{"group_vars/all/50.yml": "{reset: 0}"}
	for i := range 20 {
		content := fmt.Sprintf("{v%d: 1, merged: {k%d: 1, last: %d}, reset: {k%d: 1}}", i, i, i, i)
		files[fmt.Sprintf("group_vars/all/%02d.yml", i*5+1)] = content
		files[fmt.Sprintf("roles/r/defaults/main/%02d.yml", i)] = fmt.Sprintf("{role: {deep: {k%d: 1}}}", i)
	}
	for behaviour, want := range map[string]string{"merge": "1 21 19 10 20", "replace": "1 2 19 1 1"} {
		o := runtest.Run(t, runtest.Scenario{
			Playbook: runtest.Tasks(`roles: [r]
tasks: [command: "{{ v0 }} {{ merged | length }} {{ merged.last }} {{ reset | length }} {{ role.deep | length }}"]`),
			Files: files, Configure: func(c *config.Config) { c.HashBehaviour = behaviour },
		}).WantExit(t, engine.ExitOK)
		if got := o.Commands("h1"); got != want {
			t.Errorf("with %s got %q, not %q", behaviour, got, want)
		}
	}
}

func TestALongFactTakesItemsAsAShortOneDoes(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{Playbook: runtest.Tasks(`vars: {entry: {n: "{{ item }}"}, unread: {n: "{{ nothing }}"}}
tasks: [
		{set_fact: {acc: "{{ acc | default([]) + [entry, (item, 1), omit] }}"}, loop: "{{ range(100) | list }}"},
		{command: "{{ acc | length }} {{ acc[-2].n }} {{ acc[1] | type_debug }} {{ acc[-1] | type_debug }} {{ (acc + [unread]) | length }}"},
		{set_fact: {acc: "{{ acc + [unread] }}"}}]`)}).WantExit(t, engine.ExitFailed)
	if got, want := o.Commands("h1"), "200 99 list list 201"; got != want {
		t.Errorf("got %q, not %q", got, want)
	}
}

func TestALargeDictFactTakesEntriesAsASmallOneDoes(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{Playbook: runtest.Tasks(`vars: {entry: {n: "{{ item }}"}}
tasks: [
		{loop: "{{ range(100) | list }}", set_fact: {
			flat: "{{ flat | default({}) | combine({item: entry}) }}",
			deep: "{{ deep | default({}) | combine({'in': {item: {'a': 1}}}, recursive=true) }}"}},
		{set_fact: {flat: "{{ flat | combine({0: omit}) }}", deep: "{{ deep | combine({'in': {0: {'b': 2}}}, recursive=true) }}"}},
		{command: "{{ flat | length }} {{ flat[99].n }} {{ deep.in | length }} {{ deep.in | last }} {{ deep.in[0] | join }}"}]`)}).WantExit(t, engine.ExitOK)
	if got, want := o.Commands("h1"), "99 99 100 99 ab"; got != want {
		t.Errorf("got %q, not %q", got, want)
	}
}

func TestErrorsOfEarlierBatchesAreCleared(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{Hosts: 6, Answer: onH1, Playbook: runtest.Tasks(`serial: 2
tasks: [{meta: clear_host_errors}, {command: bad}, {command: "{{ ansible_play_hosts | join }}"}]`)})
	for host, want := range map[string]string{"h2": "bad h2h3h4h5h6", "h3": "bad h1h2h3h4h5h6"} {
		if got := o.Commands(host); got != want {
			t.Errorf("%s ran %q, not %q", host, got, want)
		}
	}
}

func TestStatsGrowWithoutChangingWhatWasGiven(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{Playbook: runtest.Tasks(`vars: {first: {l: [0], d: {deep: {k0: 0}}, s: x}}
tasks: [
		{set_stats: {data: "{{ first }}"}},
		{set_stats: {data: {l: ["{{ item }}"], d: {deep: "{{ {'k' ~ item: item} }}"}, s: "y{{ item }}"}}, loop: [1, 2]},
		{set_stats: {data: {s: new}, aggregate: false}}, {set_stats: {data: {s: er}}},
		{command: "{{ first.l | length }} {{ first.d.deep | length }}"}]`)}).WantExit(t, engine.ExitOK)
	stats := strings.ReplaceAll(string(o.Events[len(o.Events)-1].GetRunEnded().GetCustomStats()), " ", "")
	if want := `{"_run":{"l":[0,1,2],"d":{"deep":{"k0":0,"k1":1,"k2":2}},"s":"newer"}}`; stats != want || o.Commands("h1") != "1 1" {
		t.Errorf("got %s and %q", stats, o.Commands("h1"))
	}
}
