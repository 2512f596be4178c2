package playbook_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
)

// idsOf loads a play in a new folder, with both of its includes for each file, and lists the ids of all tasks.
func idsOf(t *testing.T, lastTasks string, included ...string) []string {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"play.yml": "- hosts: all\n  handlers: [ping: ]\n  pre_tasks: [import_tasks: a.yml, import_tasks: a.yml]\n" +
			"  tasks: [include_tasks: '{{ f }}', {block: [ping: ], always: [include_tasks: '{{ f }}']}" + lastTasks + "]",
		"a.yml": "[ping: , ping: ]", "b.yml": "[ping: ]",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	loader := playbook.NewLoader(playbook.Options{Files: source.NewLoader(source.Options{})})
	book, err := loader.Load(filepath.Join(dir, "play.yml"))
	if err != nil {
		t.Fatal(err)
	}
	play := book.Plays[0]
	ids := []string{play.Gather.ID, play.Handlers[0].ID}
	for task := range play.AllTasks() {
		ids = append(ids, task.ID)
		for i := 0; i < len(included) && task.Action.Is(playbook.IncludeTasks); i++ {
			more, err := loader.Include(task, value.DictOf("file", included[i]))
			if err != nil {
				t.Fatal(err)
			}
			for inner := range playbook.Tasks(more.Steps) {
				ids = append(ids, inner.ID)
			}
		}
	}
	slices.Sort(ids)
	return ids
}

func TestTaskIDsAreUniqueAndStable(t *testing.T) {
	ids := idsOf(t, "", "a.yml", "b.yml")
	if unique := slices.Compact(slices.Clone(ids)); len(unique) != 15 {
		t.Errorf("15 tasks have the ids %q", ids)
	}
	// Another folder, a task more at the end, and includes that load in another order.
	later := idsOf(t, ", ping: ", "b.yml", "a.yml")
	for _, id := range ids {
		if !slices.Contains(later, id) {
			t.Errorf("%s is not among %q", id, later)
		}
	}
}
