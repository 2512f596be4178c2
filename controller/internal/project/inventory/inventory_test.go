package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/internal/diag"
)

// parse reads text as the format that the file's name says.
func parse(name, text string) (*Inventory, error) {
	inv, err := Load(context.Background(), Options{})
	if err != nil {
		return nil, err
	}
	r := reader{Inventory: inv, path: name}
	switch name {
	case "f.ini":
		return inv, r.ini(text)
	case "f.toml":
		return inv, r.toml(text)
	case "f.sh":
		top, err := r.object([]byte(text))
		if err != nil {
			return inv, err
		}
		return inv, r.listing(top, nil)
	}
	v, err := yaml.Parse([]byte(text), name)
	if top, ok := v.(*value.Dict); ok {
		err = r.tree(top)
	}
	return inv, err
}

func TestErrorsSayWhere(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"a\n[web:vars]\nx=1", "f.ini:2:1: the group web is not declared"},
		{"[a:children]\nb\n[b:children]\na", "f.ini:4:1: the group a can't be a child of b"},
		{"[web servers]", "f.ini:1:1: a section is"},
		{"[web:var]", "f.ini:1:1: a section can end in"},
		{"a x='1", "f.ini:1:1: no closing quotation"},
		{"h[01:100]", "f.ini:1:1: the host range [01:100]: with leading zeros"},
		{"h[0:99999999999]", "f.ini:1:1: the host range [0:99999999999]: an inventory may hold at most"},
		{"h[0:9999][0:9999]", "f.ini:1:1: an inventory may hold at most"},
		{"web:\n  hosts:\n    - a", "f.yml:3:5: hosts in the group web must be a mapping"},
		{"web:\n  hosts:\n    010:", "f.yml:3:5: the host name 8 is read as int"},
		{"web:\n  vars: {ansible_group_priority: high}", "f.yml:2:34: ansible_group_priority must be a whole number"},
		{"web:\n  vars:\n    a:\u00a0b", `f.yml:3:5: vars in the group web must be a mapping, but is the text "a:\u00a0b"`},
		{"[web\n", "f.toml:"},
		{`{"web": {"hosts": "a"}}`, "f.sh: in the group web: hosts must be a list"},
	} {
		name, _, _ := strings.Cut(c.want, ":")
		if _, err := parse(name, c.text); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestPatternsAreSetAlgebra(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, member := "h[0:9]\n", map[string]bool{}
		for _, group := range []string{"a", "b", "c"} {
			text += "[" + group + "]\n"
			for _, n := range rapid.SliceOf(rapid.IntRange(0, 9)).Draw(t, group) {
				text += fmt.Sprintf("h%d\n", n)
				member[fmt.Sprintf("%sh%d", group, n)] = true
			}
		}
		inv, err := parse("f.ini", text)
		if err != nil {
			t.Fatal(err)
		}
		terms := rapid.Permutation([]string{"a", "ungrouped", "&h*", "!c", "b"}).Draw(t, "terms")
		hosts, err := inv.Match(strings.Join(terms, rapid.SampledFrom([]string{":", ",", " , "}).Draw(t, "separator")))
		want := slices.DeleteFunc(Names(inv.Hosts()), func(name string) bool { return member["c"+name] })
		if got := slices.Sorted(slices.Values(Names(hosts))); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestALiteralReadsBackAsItWasWritten(t *testing.T) {
	scalar := rapid.OneOf(rapid.Int().AsAny(), rapid.Bool().AsAny(), rapid.Float64Range(-1e30, 1e30).AsAny(), rapid.String().AsAny())
	rapid.Check(t, func(t *rapid.T) {
		v := value.DictOf(rapid.String().Draw(t, "key"), value.NewList(rapid.SliceOf(scalar).Draw(t, "items")...))
		got, _ := value.ToJSON(literalOrText(value.Repr(v), diag.Pos{}))
		if want, _ := value.ToJSON(v); string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestHostsCanBeAddedWhileOthersRead(t *testing.T) {
	inv, err := parse("f.ini", "[web]\nh")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	for i := range 50 {
		running.Go(func() {
			add := func() bool {
				changed, _ := inv.AddHost(fmt.Sprint("new", i), []string{"web"}, value.DictOf("n", i))
				return changed
			}
			first, second := add(), add()
			if layers, err := inv.Layers(inv.Host(fmt.Sprint("new", i))); !first || second || err != nil || inv.Flatten(layers).Value("n") != i {
				t.Errorf("changed %v then %v; %v, %v", first, second, layers, err)
			}
			inv.Groups()
		})
	}
	running.Wait()
	if hosts, _ := inv.Match("web"); len(hosts) != 51 {
		t.Errorf("got %d hosts", len(hosts))
	}
}

func TestGroupsKeepsWhatHeldWhenItWasRead(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		groups := ""
		for i := range rapid.SampledFrom([]int{0, 70}).Draw(t, "groups") {
			groups += fmt.Sprintf("[g%d]\n", i)
		}
		group := rapid.SampledFrom([]string{"all", "ungrouped", "web", "a", "b", "c"})
		host := rapid.SampledFrom([]string{"h1", "h2", "w1", "new1", "new2", "localhost"})
		var changes []func(*Inventory)
		replay := func() *Inventory {
			inv, _ := parse("f.ini", "h[1:70]\n[web]\nw[1:70]\n"+groups)
			for _, change := range changes {
				change(inv)
			}
			return inv
		}
		inv := replay()
		read, want := []*value.Dict{inv.Groups()}, []string{value.Repr(replay().Groups())}
		for range 10 {
			name, parent, member, adds := group.Draw(t, "group"), group.Draw(t, "parent"), host.Draw(t, "host"), rapid.Bool().Draw(t, "adds")
			change := func(inv *Inventory) {
				if h := inv.Host(member); adds || h == nil {
					_, _ = inv.AddHost(member, []string{name}, nil)
				} else {
					_, _ = inv.AddGroup(name, []string{parent}, h) // A loop is refused alike in both.
				}
			}
			changes = append(changes, change)
			change(inv)
			read = append(read, inv.Groups())
			want = append(want, value.Repr(replay().Groups()))
		}
		for i, groups := range read {
			if all := groups.Value("all").(*value.List); all.Len() != len(all.Items()) || value.Repr(groups) != want[i] {
				t.Fatalf("after %d changes: %s, want %s", i, value.Repr(groups), want[i])
			}
		}
	})
}

func fuzzFormat(f *testing.F, name, seed string) {
	f.Add(seed)
	f.Fuzz(func(t *testing.T, text string) {
		inv, err := parse(name, text)
		if err != nil {
			return
		}
		if all, _ := inv.Groups().Value("all").(*value.List); all.Len() != len(inv.Hosts()) {
			t.Errorf("all has %d of the %d hosts", all.Len(), len(inv.Hosts()))
		}
	})
}

func FuzzINI(f *testing.F) {
	fuzzFormat(f, "f.ini", "a[1:3]:22 x=\"[1, 'b\\n', {2: -3.5}]\"\n[g:children]\nh\n[h]\nb\n[h:vars]\ny = r'1' # c")
}

func FuzzYAML(f *testing.F) {
	fuzzFormat(f, "f.yml", "g:\n  hosts: {'a[a:c]': {x: 1}}\n  vars: {ansible_group_priority: 2}\n  children: {h: {hosts: b}}")
}

func FuzzTOML(f *testing.F) {
	fuzzFormat(f, "f.toml", "[g]\nchildren = ['h']\n[h.hosts]\na = {x = [1, 1979-05-27]}")
}

func FuzzScriptOutput(f *testing.F) {
	fuzzFormat(f, "f.sh", `{"g": {"hosts": ["a"], "children": ["h"], "vars": {}}, "h": ["b"], "_meta": {"hostvars": {"a": {}}}}`)
}

func FuzzPattern(f *testing.F) {
	f.Add("web[0:1]:&~w.*:!a[-1],x?")
	f.Fuzz(func(t *testing.T, pattern string) {
		inv, _ := parse("f.ini", "a\n[web]\nw[1:3]")
		if hosts, _ := inv.Match(pattern); len(setOf(hosts)) != len(hosts) {
			t.Errorf("a host is repeated: %v", Names(hosts))
		}
	})
}

func BenchmarkFiftyThousandHosts(b *testing.B) {
	var text strings.Builder
	for i := range 50_000 {
		if i%100 == 0 {
			fmt.Fprintf(&text, "[site%d:children]\nrack%d\n[rack%[2]d:vars]\nrack=%[2]d\n[rack%[2]d]\n", i/5000, i/100)
		}
		fmt.Fprintf(&text, "host%d ansible_host=10.0.%d.%d slot=%[3]d\n", i, i/250, i%250)
	}
	for b.Loop() {
		inv, err := parse("f.ini", text.String())
		if err != nil {
			b.Fatal(err)
		}
		hosts, _ := inv.Match("site*:!rack7")
		inv.Groups()
		for _, h := range hosts {
			_, _ = inv.Layers(h, "/nowhere")
		}
	}
}
