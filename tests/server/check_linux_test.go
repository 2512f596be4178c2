package server

import (
	"net"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

func TestCheckRefusesWhatStopsTheServerInTheSameWords(t *testing.T) {
	t.Parallel()
	testkit.NeedIsolation(t)
	taken, err := new(net.ListenConfig).Listen(testkit.Context(t), "tcp", "127.0.0.1:0")
	proc.Must(t, err)
	defer taken.Close()
	const good = "listen: 127.0.0.1:0\n"
	d := proc.NewDir(t, "good.yml", good)
	d = d.With("DROVER_HOME=" + d.Path + "/home")
	refused := func(file, want string) {
		t.Helper()
		proc.Match(t, d.Run(0, "! drover serve check --config "+file), want)
		proc.Match(t, d.Run(0, "! drover serve --config "+file), want)
	}
	refused("good.yml", `drover init`)
	d.Run(0, "drover serve check --settings-only --config good.yml; drover init")
	d.Run(0, "drover serve check --config good.yml && test ! -e home/server")
	for settings, want := range map[string]string{
		"listen: 127.0.0.1:99999":                      `listen: .*invalid port`,
		"listen: " + taken.Addr().String():             `listen: .*in use`,
		good + "metrics_listen: nonsense":              `metrics_listen: `,
		good + "web: {listen: '127.0.0.1:99999'}":      `web.listen: `,
		good + "web: {certificate: /none, key: /none}": `page's certificate`,
		good + "work_dir: " + d.Path + "/missing":      `work_dir: .* is no folder`,
		good + "job_memory: 12":                        `such as 512MiB`,
		good + "rules: [{name: a, certificate: ci/a, actions: [view], local_addresses: [localhost]}]": `local_addresses: write`,
	} {
		d.Write("bad.yml", settings)
		refused("bad.yml", want)
	}
	d.Run(0, "rm -f home/server/drover.db*; seq 10000 > home/server/drover.db")
	refused("good.yml", `drover.db: .*not a database`)
	d.Write("home/server/secret.key", "short")
	refused("good.yml", `secret.key is damaged`)
}

func TestCheckPassesBesideTheServerThatHasThePort(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.Run(0, "drover serve check --listen "+r.address)
	r.Run(0, "drover run h1 -m ping")
	r.server.Signal(syscall.SIGTERM)
	r.server.Exits(0)
	r.Run(0, "drover serve check --listen 127.0.0.1:0")
}

func TestCheckLooksAtPostgreSQL(t *testing.T) {
	t.Parallel()
	testkit.NeedIsolation(t)
	d := proc.NewDir(t).With("DROVER_DATABASE_URL="+testkit.NewPostgres(t).URL, "DROVER_HOME=home")
	const check = "drover serve check --listen 127.0.0.1:0"
	d.Run(0, "drover init && "+check)
	d.Start("drover serve --listen 127.0.0.1:0").Await(`serving\t`)
	d.Run(0, check)
	proc.Match(t, d.With("DROVER_HOME=other").Run(1, "drover init && "+check), `other CAs`)
}
