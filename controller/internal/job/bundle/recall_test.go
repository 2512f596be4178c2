package bundle

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func TestAListIsRecalledOnlyWhileCollectWouldGiveTheSame(t *testing.T) {
	t.Parallel()
	const project = `mkdir -p p/a/b p/empty p/.git p/skipped beside out; cd p
		for i in $(seq 100); do echo $i > a/b/$i; done
		echo looks up > looks; echo key > key; ln -s a/b/1 link; ln -s ../out outward; echo x > ../beside/only
		printf '.droverignore\nskipped\n' > .droverignore`
	recalled := map[string]bool{
		"true": true, "echo more > .git/index": true, "echo more > skipped/new": true, "echo other > key": true,
		"cp -p a/b/1 ../old; echo 9 > a/b/1; touch -r ../old a/b/1":     false,
		"touch -r empty ../old; touch empty/new; touch -r ../old empty": false,
		"rm a/b/2": false, "chmod 700 a/b/3": false, "chmod 700 a": false, "mv a/b a/c": false, "echo x >> looks": false,
		"touch -h link": false, "ln -sfn a/b/2 link": false, "rmdir ../out": false, "touch ../beside/new": false,
		"echo a >> .droverignore": false, "ln a/b/4 ../secret": false, "touch ../secret": false, "touch ../later": false,
	}
	dirs := map[string]string{}
	shell := func(dir, script string) {
		t.Helper()
		command := exec.Command("sh", "-ec", script)
		command.Dir = dir
		must(t, command.Run())
	}
	for change := range recalled {
		dirs[change] = t.TempDir()
		shell(dirs[change], project)
	}
	if !stampsFolders(dirs["true"]) {
		t.Skip("no list is kept on this file system")
	}
	var seen atomic.Int64
	selection := func(dir string) Selection {
		return Selection{
			Paths: []string{dir + "/p", dir + "/beside/only", dir + "/later"}, Partial: []string{dir + "/beside"},
			Private: []string{dir + "/p/key", dir + "/secret"}, Sums: filepath.Join(dir, "cache", "sums"),
			See: func(content []byte) bool { seen.Add(1); return bytes.HasPrefix(content, []byte("looks up")) },
		}
	}
	time.Sleep(settleTime)
	for change, want := range recalled {
		s := selection(dirs[change])
		_, err := Collect(s)
		must(t, err)
		shell(dirs[change]+"/p", change)
		files, err := Collect(s) // A change that is this fresh must not be kept.
		must(t, err)
		seen.Store(0)
		got := Recall(s)
		if got == nil {
			if want {
				t.Errorf("after %q, the list is not recalled", change)
			}
			continue
		}
		list, err := got.List()
		must(t, err)
		now, err := Encode(files)
		must(t, err)
		if !bytes.Equal(list, now) || seen.Load() != 1 {
			t.Errorf("after %q, the recalled list is wrong, or %d files were read", change, seen.Load())
		}
		if change == "rm a/b/2" || strings.Contains(change, "touch -r") {
			t.Errorf("after %q, a list was kept before its files had settled", change)
		}
	}

	s := selection(dirs["true"])
	kept := Recall(s).file.Name()
	whole, err := os.ReadFile(kept)
	must(t, err)
	for _, at := range []int{0, sumAt, sizeAt, recordsAt + lengthAt, len(whole) - 1} {
		damaged := slices.Clone(whole)
		damaged[at]++
		must(t, os.WriteFile(kept, damaged, 0o600))
		if got := Recall(s); got != nil {
			if _, err := got.List(); err == nil || Recall(s) != nil {
				t.Errorf("damage at byte %d went unseen, or stays", at)
			}
		}
	}
}

func TestAnIndexAgreesWithAMap(t *testing.T) {
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "a0", "b"}), 1, 3), func(parts []string) string {
		return "/" + strings.Join(parts, "/")
	})
	rapid.Check(t, func(t *rapid.T) {
		listed := rapid.MapOf(path, rapid.Int64Range(0, 999)).Draw(t, "listed")
		skipped := rapid.MapOfN(path, rapid.Just(true), 0, 4).Draw(t, "skipped")
		var files []*controllerv1.File
		for name, size := range listed {
			files = append(files, &controllerv1.File{Path: []byte(name), Size: size})
		}
		encoded, err := Encode(files)
		must(t, err)
		index := NewIndex(encoded)
		name := path.Draw(t, "sought")
		found, again := index.Find(name), index.Find(name)
		if size, ok := listed[name]; ok != (found != nil) || found.GetSize() != size || found != again {
			t.Fatalf("for %s it found %v", name, found)
		}
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(listed)), func(name string) bool {
			return slices.ContainsFunc(slices.Collect(maps.Keys(skipped)), func(dir string) bool { return Within(name, dir) })
		})
		if got := slices.Collect(index.Outside(skipped)); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v, not %v", got, want)
		}
	})
}
