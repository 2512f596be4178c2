package trust

import "testing"

func TestLabLeavesNothingBehind(t *testing.T) {
	s := newSite(t)
	s.run(`mkdir tmp alone; cp "$(command -v drover)" alone`)
	const lab = "TMPDIR=$PWD/tmp PATH=/usr/bin:/bin alone/drover lab --hosts 3 -- "
	const nothingLeft = `[ -z "$(ls -A tmp)" ] && ! ls -l /proc/*/exe 2>/dev/null | grep "$PWD/alone"`
	s.run(lab+"drover run all -m ping", `h1, h2, h3 are all this machine`, `h3 \| SUCCESS`)
	s.fails(7, lab+"sh -c 'exit 7'")
	s.fails(128+9, lab+"sh -c 'kill -KILL $$'")
	s.fails(127, lab+"no-such-command", `no-such-command`)
	s.fails(1, lab[:len(lab)-3]+"--agent-config missing.yml true", `missing.yml`)
	s.run(nothingLeft)

	t.Log("its agents end even if it is killed")
	s.run(lab + "sh -c 'kill -KILL $PPID' || rm -r tmp/*")
	s.await(nothingLeft)
}
