//go:build linux

package files

import (
	"archive/tar"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

func TestEditsThatHostsDelegateToOneAllLand(t *testing.T) {
	l := startLab(t)
	l.write("inventory", "a\n[many]\nm[01:24]\n")
	l.write("lines", "")
	l.write("many.yml", `- hosts: many
  gather_facts: false
  tasks:
    - {lineinfile: {path: "{{ d }}/lines", line: "entry {{ inventory_hostname }}"}, delegate_to: a}
    - {blockinfile: {path: "{{ d }}/new/blocks", create: true, block: entry, marker: "{mark} {{ inventory_hostname }}"}, delegate_to: localhost}
    - {ini_file: {path: "{{ d }}/ini", section: all, option: "{{ inventory_hostname }}", value: entry}, delegate_to: a}
    - {known_hosts: {path: "{{ d }}/known", name: "{{ inventory_hostname }}", key: "{{ inventory_hostname }} ssh-ed25519 AAAAentry"}, delegate_to: a}
`)
	if output, err := l.drover("play", "many.yml", "-i", "inventory", "-e", "d="+l.dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, name := range []string{"lines", "new/blocks", "ini", "known"} {
		if text, _ := os.ReadFile(l.path(name)); strings.Count(string(text), "entry") != 24 {
			t.Errorf("%s has %d of 24 entries", name, strings.Count(string(text), "entry"))
		}
	}
}

func TestArchiveCannotRedirectALinkThatItHasEntered(t *testing.T) {
	l := startLab(t)
	l.write("outside/keep", "")
	l.write("dest/real/keep", "")
	must(t, os.Symlink("real", l.path("dest/current")))
	must(t, os.Symlink("current", l.path("dest/alias")))
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "current", Linkname: "../outside"}))
	must(t, w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "alias/planted", Linkname: "anything"}))
	must(t, w.Close())
	l.write("a.tar", archive.String())
	l.expect(changedOnce, []string{`unarchive: {src: a.tar, dest: "{{ d }}/dest"}`})
	l.lists("outside", "keep")
	l.lists("dest/real", "keep", "planted")
}

func TestWhatANativeModuleLacksGoesToAnsibles(t *testing.T) {
	testkit.NeedProgram(t, "ansible-playbook")
	l := startLab(t)
	l.write("pkg/old~", "")
	l.write("pkg/tool", "")
	l.write("out/note.j2", "{{ 1 }}é")
	l.expect("changed=4 unreachable=0 failed=0", []string{
		`command: tar -C {{ d }} -cf {{ d }}/a.tar pkg`,
		`unarchive: {src: a.tar, dest: "{{ d }}/out", extra_opts: [--exclude-backups]}`,
		`template: {src: out/note.j2, dest: "{{ d }}/note", output_encoding: utf-7}`,
		`lineinfile: {path: "{{ d }}/lines", line: é, encoding: mac-iceland, create: true}`,
	}, "-e", "ansible_python_interpreter={{ansible_playbook_python}}")
	l.lists("out/pkg", "tool")
	l.holds("note", "1+AOk-")
	l.holds("lines", "\x8e\n")
	if output, _ := l.drover("check", "play.yml").CombinedOutput(); !strings.Contains(string(output), "--exclude-backups needs tar") {
		t.Errorf("check is silent on the option:\n%s", output)
	}
}
