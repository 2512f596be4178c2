package session

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

func TestCopiesGoBothWays(t *testing.T) {
	bothWays(t, func(s *site, d proc.Dir) {
		d.Write("tree/a b", "one", "tree/sub/empty", "", "tree/run", "two")
		d.Run(0, `chmod +x tree/run; head -c 2000000 /dev/urandom >tree/large
			drover cp tree/ web1:$PWD/there && drover cp web1:$PWD/there back && drover cp web1:$PWD/there/ web1:$PWD/beside &&
			diff -r tree there && diff -r tree back/there && diff -r tree beside && test -x back/there/run`)
		// The size and the time are the same, and only the content differs.
		d.Run(0, `printf TWO >tree/run; touch -r there/run tree/run; ln -s there/run link
			drover cp tree/run web1:$PWD/link && test -L link && drover cp web1:$PWD/there/run back/there && cmp tree/run back/there/run`)
		proc.Match(d.T, d.Run(1, "drover cp web1:$PWD/none .")+d.Run(1, "drover cp none web1:")+d.Run(2, "drover cp a b")+
			d.Run(1, "mkfifo pipe; drover cp tree/run web1:$PWD/pipe"), `(?s)web1: .*none.*none.*HOST:PATH.*not a regular file`)
		d.Run(1, "mkdir taken; echo kept >taken/tree; drover cp tree web1:$PWD/taken")
		d.Run(1, "echo kept >log; drover cp web1:$PWD/tree/run /dev/stdout >>log")
		proc.Match(d.T, d.Read("taken/tree")+d.Read("log"), `\Akept\nkept\n\z`)
		s.awaitAudit(`"event":"end".*"action":"cp"`)
	})
}

// stalling passes connections on to address. The first stalls after limit bytes either way, until it is cut.
func stalling(t testing.TB, address string, limit int64) (near string, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	proc.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	first, cut := context.WithCancel(t.Context())
	go func() {
		for lasts := first; ; lasts, limit = t.Context(), math.MaxInt64 {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", address)
			if err != nil {
				return
			}
			context.AfterFunc(lasts, func() { _ = errors.Join(near.Close(), far.Close()) })
			go io.CopyN(near, far, limit) //nolint:errcheck // It ends with the connection.
			go io.CopyN(far, near, limit) //nolint:errcheck // Likewise.
		}
	}()
	return listener.Addr().String(), cut
}

func TestACopyResumes(t *testing.T) {
	s := newSite(t)
	for way, paths := range map[string]string{"push": "large web1:$PWD/%s", "pull": "web1:$PWD/large %s"} {
		for _, after := range []string{"cut", "kill", "change"} {
			const fill = "head -c 6000000 /dev/urandom >large"
			dir := way + "-" + after
			command := "drover cp " + fmt.Sprintf(paths, dir)
			address, cut := stalling(t, s.address, 3<<20)
			s.Run(0, fill+"; mkdir "+dir+"; drover hosts add web1 "+address)
			copying := s.Start(command)
			if !proc.Eventually(func() bool {
				parts, _ := filepath.Glob(filepath.Join(s.Path, dir, ".*.part"))
				info, err := os.Stat(append(parts, "")[0])
				return err == nil && info.Size() > 2<<20
			}) {
				t.Fatalf("%s: no part came:\n%s", dir, copying.Output())
			}
			if after != "cut" {
				copying.Signal(syscall.SIGKILL)
				copying.Exits(-1)
			}
			cut()
			switch after {
			case "cut":
				proc.Match(t, copying.Exits(0), `was cut, and will go on`, `resuming after the first [23]\.\d MiB`)
			case "kill":
				proc.Match(t, s.Run(0, command), `resuming after the first [23]\.\d MiB`)
			case "change":
				proc.Match(t, s.Run(0, fill+"; "+command), `Copied 5.7 MiB`)
			}
			proc.Match(t, s.Run(0, "cmp large "+dir+"/large && ls -A "+dir), `\Alarge\n\z`)
		}
	}
}

func TestForwardCarriesManyConnectionsAndTheirEnds(t *testing.T) {
	bothWays(t, func(s *site, d proc.Dir) {
		target, err := net.Listen("tcp", "127.0.0.1:0")
		proc.Must(d.T, err)
		defer target.Close()
		go func() {
			for {
				conn, err := target.Accept()
				if err != nil {
					return
				}
				go func() {
					defer conn.Close()
					all, _ := io.ReadAll(conn) // It answers only after the client's end.
					_, _ = conn.Write(all)
				}()
			}
		}()
		forwarding := d.Start("drover forward web1 0:" + target.Addr().String())
		address := forwarding.Await(`Forwarding (127\.0\.0\.1:\d+)`)
		echo := func(size int) bool {
			sent := make([]byte, size)
			_, _ = rand.Read(sent)
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return false
			}
			defer conn.Close()
			_, _ = conn.Write(sent)
			_ = conn.(*net.TCPConn).CloseWrite()
			got, _ := io.ReadAll(conn)
			return bytes.Equal(got, sent)
		}
		var clients sync.WaitGroup
		for i := range 120 {
			clients.Go(func() {
				if !echo(i * 2000) {
					d.T.Errorf("connection %d did not get its bytes back", i)
				}
			})
		}
		clients.Wait()
		s.awaitAudit(`"action":"forward".*"detail":"connection to ` + target.Addr().String())

		// It follows an agent that is restarted.
		s.agent.Signal(syscall.SIGTERM)
		s.awaitAudit(`"event":"end".*"detail":"listening for`)
		s.agent.Exits(0)
		next := s.Start("drover-agent serve --config agent.yml --listen " + s.address)
		defer next.Signal(syscall.SIGINT)
		if !proc.Eventually(func() bool { return echo(10) }) {
			d.T.Fatalf("nothing is forwarded after a restart:\n%s", forwarding.Output())
		}
		proc.Must(d.T, target.Close())
		echo(1)
		forwarding.Await(`connection refused`)
		proc.Match(d.T, d.Run(1, "drover forward web1 "+address[len("127.0.0.1:"):]+":a:1"), `in use`)
		proc.Match(d.T, d.Run(2, "drover forward web1 80:80"), `is not LOCAL_PORT:TARGET:PORT`)
		forwarding.Signal(syscall.SIGINT)
		forwarding.Exits(0)
	})
}
