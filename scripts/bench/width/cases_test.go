package width

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/plugins/spec"
)

const timedPlay = "timed"

//go:embed cases
var caseFiles embed.FS

// benchCase has Tasks, Expressions or a Command. Scripts have the size as $N and the
// functions of inputs.sh, and templates have it as n.
type benchCase struct {
	Name string
	// Size is the usual one, in Units. A case with none runs once.
	Size  int
	Units string
	// Input runs once on the controller, in the case's folder.
	Input string
	// Prepare runs before each timed run: in an empty /w on the host, or for a command in its folder.
	Prepare string
	Tasks   []map[string]any
	// Expressions become a set_fact each. They have the variables of sampleData.
	Expressions []string
	// Command is timed beside Peer, if Ansible has one.
	Command, Peer string
	// Fragile gives Ansible time to finish, since stopping it would leave the host broken.
	Fragile bool
}

type family struct {
	name  string
	cases []benchCase
}

func loadFamilies(t testing.TB) (families []family) {
	entries, err := caseFiles.ReadDir("cases")
	must(t, err)
	for _, entry := range entries {
		text, err := caseFiles.ReadFile("cases/" + entry.Name())
		must(t, err)
		f := family{name: strings.TrimSuffix(entry.Name(), ".yml")}
		decoder := yaml.NewDecoder(bytes.NewReader(text))
		decoder.KnownFields(true)
		if err := decoder.Decode(&f.cases); err != nil {
			t.Fatalf("%s: %v", entry.Name(), err)
		}
		families = append(families, f)
	}
	return families
}

func (c *benchCase) sizes() []int {
	if c.Size == 0 {
		return []int{0}
	}
	return []int{c.Size, 10 * c.Size}
}

func (c *benchCase) playbook(size int) []any {
	tasks := slices.Clone(c.Tasks)
	for _, expression := range c.Expressions {
		tasks = append(tasks, map[string]any{"name": expression, "set_fact": map[string]any{"out": "{{ " + expression + " }}"}})
	}
	return onHost(timedPlay, map[string]any{"n": size}, tasks...)
}

func onHost(name string, vars map[string]any, tasks ...map[string]any) []any {
	return []any{map[string]any{"name": name, "hosts": "h1", "gather_facts": false, "vars": vars, "tasks": tasks}}
}

// data is the part of sampleData that the case names, since Ansible is slow to load the rest.
func (c *benchCase) data(size int) map[string]any {
	data, text := sampleData(size), strings.Join(c.Expressions, " ")+c.Input
	maps.DeleteFunc(data, func(name string, _ any) bool { return !strings.Contains(text, name) })
	return data
}

// sampleData has size items in each variable. About a third of the words are repeats.
func sampleData(size int) map[string]any {
	random := rand.New(rand.NewPCG(1, uint64(size)))
	var words, paths, urls, versions []string
	var numbers []int
	var records []any
	var text strings.Builder
	table := map[string]any{}
	for i := range size {
		word := fmt.Sprintf("%s-%x", []string{"web", "Db", "café", "queue"}[i%4], random.IntN(size/4))
		words, numbers = append(words, word), append(numbers, random.IntN(size))
		paths = append(paths, fmt.Sprintf("/srv/%s/../v%d/app.conf", word, i))
		urls = append(urls, fmt.Sprintf("https://n%d.example.com:8443/a b/%s?page=%d", i, word, i%9))
		versions = append(versions, fmt.Sprintf("%d.%d.%d", i%7, random.IntN(30), i))
		records = append(records, map[string]any{
			"id": i, "name": word, "up": i%3 > 0, "zone": map[string]any{"rack": random.IntN(size / 10)}, "ports": []int{22, 1024 + i},
		})
		table[fmt.Sprint("key", i)] = map[string]any{"owner": word, "limits": map[string]any{"files": i}}
		fmt.Fprintf(&text, "<b>%s</b> answered in %d ms & left\n", word, numbers[i])
	}
	return map[string]any{
		"words": words, "numbers": numbers, "paths": paths, "urls": urls, "versions": versions,
		"records": records, "table": table, "text": text.String(),
	}
}

func asJSON(t testing.TB, v any) string {
	text, err := json.Marshal(v)
	must(t, err)
	return string(text)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryNativeModuleHasACase(t *testing.T) { needEveryModule(t, loadFamilies(t)) }

func needEveryModule(t testing.TB, families []family) {
	used := map[*spec.Module]bool{}
	for _, f := range families {
		for _, c := range f.cases {
			for _, task := range c.Tasks {
				for key := range task {
					module, _ := spec.Lookup(key)
					used[module] = true
				}
			}
		}
	}
	for _, module := range spec.All() {
		if !used[module] {
			t.Errorf("the module %s has no case in scripts/bench/width/cases", module.Name)
		}
	}
}
