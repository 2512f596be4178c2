//go:build linux

package files

import "testing"

func TestSynchronizeInEachDirection(t *testing.T) {
	l := startLab(t)
	big := noise(2 << 20)
	l.write("tree/sub/big", big)
	l.write("tree/small", "small")
	l.write("tree/skip.log", "not sent")
	const options = `delete: true, rsync_opts: ["--exclude '*.log'"]`
	for dest, task := range map[string]string{
		"pushed":  `synchronize: {src: tree/, dest: "{{ d }}/pushed", ` + options + `}`,
		"pulled":  `ansible.posix.synchronize: {src: "{{ d }}/tree/", dest: pulled, mode: pull, checksum: true, ` + options + `}`,
		"local":   `{synchronize: {src: tree/, dest: "{{ d }}/local", ` + options + `}, delegate_to: localhost}`,
		"relayed": `{synchronize: {src: "{{ d }}/tree/", dest: "{{ d }}/relayed", ` + options + `}, delegate_to: b}`,
	} {
		l.write(dest+"/extra/file", "")
		l.write(dest+"/own.log", "kept")
		l.expect(changedOnce, []string{task}, "--check")
		l.lists(dest, "extra", "own.log")
		l.expect(changedOnce, []string{task})
		l.lists(dest, "own.log", "small", "sub")
		l.holds(dest+"/sub/big", big)
		l.holds(dest+"/small", "small")
		l.expect(unchanged, []string{task})
	}
}

func TestSynchronizeRefusesWhatItCannotHonour(t *testing.T) {
	l := startLab(t)
	l.write("tree/f", "")
	for argument, want := range map[string]string{
		`rsync_opts: [--inplace]`:      `"--inplace" is not supported`,
		`rsync_opts: [-aX]`:            `"-aX" is not supported`,
		`rsync_opts: ["--filter=P_x"]`: `"P_x" is not supported`,
		`rsync_path: sudo rsync`:       "use become",
		`link_dest: [old]`:             "link_dest is not supported",
	} {
		l.expect(want, []string{`synchronize: {src: tree, dest: "{{ d }}/out", ` + argument + `}`})
	}
	l.lists(".", "play.yml", "tree")
}
