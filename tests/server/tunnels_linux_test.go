package server

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit/relay"
	"github.com/drover-project/drover/internal/tunnel"
	"github.com/drover-project/drover/tests/proc"
)

// dialOut enrols and starts an agent that dials server. It has its own copy of the program, which an upgrade may replace.
func dialOut(d proc.Dir, name, server string, joinEnv ...string) *proc.Process {
	d.T.Helper()
	token := strings.TrimSpace(d.Run(0, "drover token "+name))
	d.With(joinEnv...).Run(0, "drover-agent join --dial-out --server "+server+" "+token+ownAgent(name))
	d.Run(0, "cp $(command -v drover-agent) ../"+name)
	agent := d.Start("../" + name + "/drover-agent serve" + ownAgent(name))
	agent.Await("the tunnel is open")
	return agent
}

// runsOnceAcross runs a job on a host, and interrupts its tunnel during a task.
func runsOnceAcross(r *rig, host string, interrupt func()) {
	r.T.Helper()
	r.Run(0, "rm -f go count")
	r.Write("once.yml", head+"    - shell: echo ran >> {{ dir }}/count; echo holding; until [ -e {{ dir }}/go ]; do sleep 0.02; done\n")
	job := r.Start(play + "once.yml --stream -l " + host)
	job.Await(`\] holding`)
	interrupt()
	r.Write("go", "")
	job.Exits(0)
	if ran := r.Read("count"); ran != "ran\n" {
		r.T.Errorf("the task left %q", ran)
	}
}

// newProxy starts an HTTP proxy that wants a password, and leads only to target.
func newProxy(t *testing.T, target string) (url string) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "drover.test:7412" || r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		onward, err := net.Dial("tcp", target)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		tunnel.Splice(onward)(client)
	}))
	t.Cleanup(proxy.Close)
	return "http://me:hunter2@" + proxy.Listener.Addr().String()
}

func TestAnAgentThatDialsOutThroughAProxy(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	way := relay.New(t, r.address)
	agent := dialOut(r.Dir, "nat1", "drover.test", "HTTPS_PROXY="+newProxy(t, way.Address()))
	sockets := fmt.Sprintf("for p in %[1]d $(cat /proc/%[1]d/task/*/children); do ls -l /proc/$p/fd; done", agent.Process.Pid)
	open := r.Run(0, sockets)
	for inode := range strings.FieldsSeq(r.Run(0, `cat /proc/net/tcp* | awk '$4 == "0A" { print $10 }'`)) {
		proc.Match(t, open, `!socket:\[`+inode+`\]`)
	}
	runsOnceAcross(r, "nat1", way.Cut)
	until(r.Dir, "drover hosts", "dials out")
	proc.Match(t, r.Run(0, "drover shell nat1 echo through; drover shell --server '' nat1 'echo $SSH_CONNECTION'"), `^through$`, `^127\.0\.0\.1 \d+ `)

	t.Log("it is upgraded under a running task, and renewed")
	runsOnceAcross(r, "nat1", func() {
		said := r.Run(0, `(cat "$(command -v drover-agent)"; echo) >../new; drover hosts upgrade nat1 --from ../new`)
		proc.Match(t, said, `nat1: upgraded`)
	})
	r.Run(0, "cmp ../new ../nat1/drover-agent")
	proc.Match(t, r.Run(0, "drover ca rotate begin && drover ca rotate finish"), `nat1: renewed`)
	until(r.Dir, "drover run nat1 -a 'echo still here'", "[nat1] still here")

	t.Log("it comes back by itself after the server does")
	r.server.Signal(syscall.SIGKILL)
	r.server.Exits(-1)
	r.start()
	way.Retarget(r.address)
	r.Run(0, "drover run nat1 -m ping -e ansible_ssh_retries=20")

	r.Run(0, "drover revoke nat1")
	agent.Await(`there is no tunnel.*revoked`)
	proc.Match(t, agent.Output(), `through the proxy`, `!hunter2`)
}

func TestAnAgentThatDialsOutIsRenewedAfterItsExpiry(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.Run(0, "drover issue nat1 --valid 5s --dial-out-to $DROVER_SERVER --out - | drover-agent enroll - --dial-out-to $DROVER_SERVER"+ownAgent("nat1"))
	absent := r.Run(4, "drover run nat1 -m ping -T 1 -e ansible_ssh_retries=0")
	proc.Match(t, absent, `nat1 dials out, and it has no tunnel to the server`)
	until(r.Dir, "sleep 0.5; drover-agent check"+ownAgent("nat1"), "expired")
	r.Start("drover-agent serve" + ownAgent("nat1"))
	r.server.Await(`certificate renewed.*nat1`)
	r.Run(0, "drover run nat1 -m ping")
}

func TestJobsOnAnyReplicaReachAnAgentThatDialsOut(t *testing.T) {
	c := newCluster(t, "")
	// The job starts while there is one replica, and then the agent's tunnel moves to another, which dies.
	running := c.replica()
	way := relay.New(t, running.address)
	agent := dialOut(running.Dir, "nat1", way.Address())
	running.Write("twice.yml", head+hold+"    - shell: echo ran >> {{ dir }}/count; echo again; until [ -e {{ dir }}/end ]; do sleep 0.02; done\n")
	job := running.Start(play + "twice.yml --stream -l nat1")
	job.Await(`\] holding`)
	holder := c.replica()
	way.Retarget(holder.address)
	way.Cut()
	agent.Await(`(?s)tunnel is open.*tunnel is open`)
	running.Write("go", "")
	job.Await(`\] again`)
	proc.Match(t, running.Run(0, "drover hosts renew nat1"), `nat1: renewed`)

	way.Retarget(running.address)
	holder.server.Signal(syscall.SIGKILL)
	running.Write("end", "")
	job.Exits(0)
	if ran := running.Read("count"); ran != "ran\n" {
		t.Errorf("the task left %q", ran)
	}
}

func TestALimitedJobAndThePatrolPassARelay(t *testing.T) {
	t.Parallel()
	r := newRig(t, "rules:\n  - {name: shop, certificate: client/shop, actions: [run], hosts: [web1], users: ['*']}\n")
	address := freeAddress(t)
	proc.Match(t, r.Run(1, "drover token web1 --via nobody"), `relay nobody is not enrolled`)
	r.Run(0, "drover token web1 --via h1 | drover-agent join --server $DROVER_SERVER - --listen "+address+ownAgent("web1"))
	r.Start("drover-agent serve --listen " + address + ownAgent("web1")).Await("listening")
	until(r.Dir, `drover hosts | awk '$1 == "web1" && $5 != "-" { print $3, $4 }'`, "via h1")
	shop := r.as("client", "shop")
	proc.Match(t, shop.Run(0, "drover run all -m ping"), `web1`, `!h1`)
	proc.Match(t, r.Run(0, `grep '"relay".*"ok"' $DROVER_HOME/../1/audit.jsonl`), `"caller":"admin/server"`, `"caller":"job/`)
}
