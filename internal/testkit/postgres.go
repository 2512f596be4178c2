package testkit

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const nobody = 65534

// Postgres is a PostgreSQL server of a test's own. At first it listens only on a socket in its folder.
type Postgres struct {
	// URL leads to an empty database.
	URL string

	t        testing.TB
	settings []string
	bin, dir string
	server   *exec.Cmd
	orders   io.WriteCloser
}

// NewPostgres starts a server that lasts as long as the test.
func NewPostgres(t testing.TB) *Postgres {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	Need(t, len(found) > 0, "Debian's package postgresql")
	p := &Postgres{t: t, bin: filepath.Dir(found[len(found)-1])}
	var err error
	p.dir, err = os.MkdirTemp("", "drover-postgres-") // Another user can't reach the test's folder.
	p.check(err)
	t.Cleanup(func() { p.Crash(); _ = os.RemoveAll(p.dir) })
	if os.Geteuid() == 0 {
		p.check(os.Chown(p.dir, nobody, nobody))
	}
	password := rand.Text()
	p.URL = "postgres://drover:" + password + "@/postgres?host=" + p.dir
	p.check(os.WriteFile(filepath.Join(p.dir, "password"), []byte(password), 0o644))
	initdb := p.command(p.bin+"/initdb", "-D", "data", "-U", "drover", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	p.Start()
	return p
}

func (p *Postgres) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + os.Getenv("PATH")}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Start returns once the server takes connections.
func (p *Postgres) Start() {
	p.t.Helper()
	// The shell stops the server when its input ends, as it does even if the test is killed.
	server := p.command("sh", "-c", `"$@" >log 2>&1 & read -r _; kill -QUIT $!; wait`, "sh",
		p.bin+"/postgres", "-D", "data", "-k", p.dir, "-h", "", "-c", "fsync=off", "-c", "shared_buffers=32MB")
	server.Args = append(server.Args, p.settings...)
	var err error
	p.orders, err = server.StdinPipe()
	p.check(err)
	p.check(server.Start())
	p.server = server
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if status, _ := os.ReadFile(filepath.Join(p.dir, "data", "postmaster.pid")); bytes.Contains(status, []byte("\nready")) {
			return
		}
		if time.Since(start) > 90*time.Second {
			log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
			p.t.Fatalf("PostgreSQL did not start:\n%s", log)
		}
	}
}

// Crash stops the server with no checkpoint, so that Start has to recover.
func (p *Postgres) Crash() {
	if p.server != nil {
		_ = p.orders.Close()
		_ = p.server.Wait()
		p.server = nil
	}
}

// ServeTCP starts the server again on a port of 127.0.0.1 too, where it lets roles in by a method of pg_hba.conf.
func (p *Postgres) ServeTCP(port, method string) {
	p.t.Helper()
	p.Crash()
	rules := "local all all scram-sha-256\nhost all all 127.0.0.1/32 " + method + "\n"
	p.check(os.WriteFile(filepath.Join(p.dir, "data", "pg_hba.conf"), []byte(rules), 0o600))
	p.URL, _, _ = strings.Cut(p.URL, "&port=") // The socket's name holds the port too.
	p.URL, p.settings = p.URL+"&port="+port, []string{"-h", "127.0.0.1", "-p", port}
	p.Start()
}

// Query gives what psql prints for some SQL: a line for each row, with | between the columns.
func (p *Postgres) Query(sql string) string {
	p.t.Helper()
	return p.client("psql", "-XAtq", "-c", sql)
}

// Dump gives all that the database holds, with binary values in hexadecimal.
func (p *Postgres) Dump() string {
	p.t.Helper()
	return p.client("pg_dump")
}

// Program gives the path of one of PostgreSQL's programs.
func (p *Postgres) Program(name string) string { return filepath.Join(p.bin, name) }

func (p *Postgres) client(name string, args ...string) string {
	p.t.Helper()
	out, err := p.command(p.Program(name), append(args, "-d", p.URL)...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
	return strings.TrimSpace(string(out))
}
