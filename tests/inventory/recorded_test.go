// Package inventory_test compares drover with Ansible on inventories, vaults and the fact cache.
package inventory_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/drover-project/drover/internal/testkit"
)

var record = flag.Bool("record", false, "write each case's answers anew, from Ansible")

// A case is an archive of files. Each line of its comment is a command,
// `inventory` or `play` with flags, and its file "want" is what Ansible printed.
func TestRecordedCases(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			dir := unpack(t, archive)
			got := transcript(t, dir, string(archive.Comment), *record)
			if *record {
				archive.Files = slices.DeleteFunc(archive.Files, func(f txtar.File) bool { return f.Name == "want" })
				archive.Files = append(archive.Files, txtar.File{Name: "want", Data: []byte(got)})
				write(t, path, string(txtar.Format(archive)))
			} else if diff := cmp.Diff(read(t, filepath.Join(dir, "want")), got); diff != "" {
				t.Errorf("-ansible +drover:\n%s", diff)
			}
		})
	}
}

func transcript(t *testing.T, dir, commands string, ansible bool) string {
	var text strings.Builder
	for line := range strings.Lines(commands) {
		argv := strings.Fields(line)
		out, err := command(t, dir, ansible, argv...).Output()
		fmt.Fprintf(&text, "$ %s", line)
		if err != nil {
			text.WriteString("failed\n")
		}
		for printed := range strings.Lines(string(out)) {
			if err == nil && argv[0] != "play" {
				text.WriteString(printed)
			} else if _, message, ok := strings.Cut(printed, ">>"); ok && err == nil {
				text.WriteString(strings.TrimRight(message, "\"}\n") + "\n")
			}
		}
	}
	return strings.ReplaceAll(text.String(), dir, "DIR")
}

// command is one of drover's, or Ansible's equivalent.
func command(t *testing.T, dir string, ansible bool, argv ...string) *exec.Cmd {
	program := filepath.Join(testkit.Binaries(t), "drover")
	if ansible {
		program, argv = testkit.NeedProgram(t, "ansible-"+strings.Replace(argv[0], "play", "playbook", 1)), argv[1:]
	}
	cmd := exec.CommandContext(t.Context(), program, argv...)
	cmd.Dir, cmd.Env = dir, testkit.Environ(t)
	return cmd
}

func unpack(t *testing.T, archive *txtar.Archive) string {
	dir := t.TempDir()
	for _, f := range archive.Files {
		write(t, filepath.Join(dir, f.Name), string(f.Data))
	}
	return dir
}

func write(t *testing.T, path, content string) {
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	// A shell writes it, so that no other test's child can inherit it open.
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `cat >"$1" && chmod "$2" "$1"`, "sh", path, fmt.Sprintf("%o", mode))
	cmd.Stdin = strings.NewReader(content)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
