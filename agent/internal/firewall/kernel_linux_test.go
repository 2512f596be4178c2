package firewall

import (
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/testkit"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// enterEmptyNetwork gives the test's goroutine a network of its own, with only loopback.
func enterEmptyNetwork(t testing.TB) {
	testkit.NeedRoot(t)
	runtime.LockOSThread() // For good, so that the thread ends with the test.
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		t.Fatal(err)
	}
	fd := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
	defer unix.Close(fd)
	loopback := must(unix.NewIfreq("lo"))
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback); err != nil {
		t.Fatal(err)
	}
}

func TestATableThatCannotComeBackIsOpened(t *testing.T) {
	enterEmptyNetwork(t)
	listener := must(net.Listen("tcp", "127.0.0.1:7411"))
	defer listener.Close()
	connect := func(patience time.Duration) error {
		conn, err := net.DialTimeout("tcp", listener.Addr().String(), patience)
		if err == nil {
			conn.Close()
		}
		return err
	}
	rules, n := must(OpenKernel()), must(openNetlink(dumpBuffer))
	defer n.close()
	var none attributes
	named := none.withText(unix.NFTA_TABLE_NAME, "mine")
	table := &nftTable{table: message{unix.NFT_MSG_NEWTABLE, unix.NFPROTO_INET, named}}
	hook := none.withNumber(unix.NFTA_HOOK_HOOKNUM, unix.NF_INET_LOCAL_IN).withNumber(unix.NFTA_HOOK_PRIORITY, 0)
	chain := named.withText(unix.NFTA_CHAIN_NAME, "in").with(unix.NFTA_CHAIN_HOOK, hook)
	if err := n.commit([]message{table.table, {unix.NFT_MSG_NEWCHAIN, unix.NFPROTO_INET, chain}}); err != nil {
		t.Fatal(err)
	}
	saved, mark := must(rules.Save()).(*ruleset), must(rules.Mark())
	spoilt := saved.tables[tableName{unix.NFPROTO_INET, "mine"}]
	spoilt.rules = append(spoilt.rules, table.portRule("missing", 1, acceptVerdict))

	const dropVerdict = 0
	if err := n.commit([]message{table.portRule("in", 7411, dropVerdict)}); err != nil {
		t.Fatal(err)
	}
	if must(rules.Mark()) == mark || connect(50*time.Millisecond) == nil {
		t.Fatal("the rule went unnoticed, or has no effect")
	}
	if _, err := saved.Restore(Way{Port: 7411}); err == nil || !strings.Contains(err.Error(), "with port 7411 opened") {
		t.Errorf("got %v", err)
	}
	if err := connect(time.Minute); err != nil {
		t.Error(err)
	}
}

// BenchmarkMark is what each task pays.
func BenchmarkMark(b *testing.B) {
	enterEmptyNetwork(b)
	rules := must(OpenKernel())
	for b.Loop() {
		must(rules.Mark())
	}
}
