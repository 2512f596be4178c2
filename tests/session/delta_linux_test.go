package session

import (
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit/relay"
	"github.com/drover-project/drover/internal/testkit/slowlink"
	"github.com/drover-project/drover/tests/proc"
)

func TestOnlyWhatChangedCrossesTheLink(t *testing.T) {
	const size = 4 << 20
	s := newSite(t, "between.yml", head+`    - synchronize: src={{ playbook_dir }}/new dest={{ playbook_dir }}/old
      delegate_to: twin
`, "hosts", "web1\ntwin ansible_host=web1\n")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	proc.Must(t, err)
	defer listener.Close()
	link := &slowlink.Link{Target: s.address}
	go link.Serve(listener) //nolint:errcheck // It ends with the listener.
	s.Run(0, "drover hosts add web1 "+listener.Addr().String())

	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	fresh := func(size int) []byte {
		data := make([]byte, size)
		_, _ = source.Read(data)
		return data
	}
	carried := func(command string, old, edited []byte) int {
		proc.Must(t, os.WriteFile(filepath.Join(s.Path, "old"), old, 0o644))
		proc.Must(t, os.WriteFile(filepath.Join(s.Path, "new"), edited, 0o644))
		before := link.Carried.Load()
		s.Run(0, "touch -d 2001-01-01 old && "+command+" && cmp old new")
		return int(link.Carried.Load() - before)
	}
	const run = "drover run --enrolled web1 -m "
	for _, command := range []string{
		run + `copy -a "src=new dest=$PWD/old"`,
		run + `fetch -a "src=$PWD/new dest=$PWD/old flat=true"`,
		run + `synchronize -a "src=new dest=$PWD/old"`,
		run + `synchronize -a "src=$PWD/new dest=$PWD/old mode=pull checksum=true"`,
		"drover play -i hosts -l web1 between.yml",
		"drover cp new web1:$PWD/old",
		"drover cp web1:$PWD/new old",
		"drover cp web1:$PWD/new web1:$PWD/old",
	} {
		legs := 1
		if strings.Contains(command, "between") || strings.Count(command, "web1:") == 2 {
			legs = 2
		}
		old := fresh(size)
		at := random.IntN(size / 2)
		for name, edited := range map[string][]byte{
			"replaced": slices.Concat(old[:at], fresh(20_000), old[at+20_000:]),
			"inserted": slices.Concat(old[:at], fresh(10_001), old[at:2*at], old[2*at+7:], fresh(9_999)),
			"cut":      old[:size-at],
		} {
			if got := carried(command, old, edited); got > legs*size/20 {
				t.Errorf("%s: %s: %d bytes crossed", command, name, got)
			}
		}
		if got := carried(command, old, fresh(size)); got < legs*size || got > legs*(size+size/100) {
			t.Errorf("%s: %d bytes crossed for a wholly different file", command, got)
		}
	}

	old := fresh(size)
	edited := slices.Concat(old[:size/2], fresh(size), old[size/2:], fresh(size/4))
	if got := carried(run+`synchronize -a "src=new dest=$PWD/old rsync_opts=-W"`, old, edited); got < len(edited) {
		t.Errorf("only %d bytes crossed under --whole-file", got)
	}

	cutting := relay.New(t, listener.Addr().String())
	cutting.CutEvery(size / 2)
	s.Run(0, "drover hosts add web1 "+cutting.Address())
	carried(run+`copy -a "src=new dest=$PWD/old"`, old, edited)
	if cutting.Connections() < 2 {
		t.Error("the delta was not cut")
	}
}
