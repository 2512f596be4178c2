package server

import (
	"os"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

// asEachUser runs test in a folder that any user can reach, once for each way in which a server confines jobs.
// Its scripts run in a network namespace of their own, with loopback, a link-local address and an ordinary one.
func asEachUser(t *testing.T, test func(t *testing.T, d proc.Dir, run func(script string) string)) {
	t.Parallel()
	testkit.NeedRoot(t)
	testkit.Need(t, testkit.HasLandlock(), "Landlock")
	ip, setpriv := testkit.NeedProgram(t, "ip"), testkit.NeedProgram(t, "setpriv")
	for user, flags := range map[string]string{"root": "", "not root": "--reuid 65534 --regid 65534 --clear-groups"} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			dir, err := os.MkdirTemp("/tmp", "drover-test-")
			proc.Must(t, err)
			t.Cleanup(func() { _ = os.RemoveAll(dir) })
			d := proc.Dir{T: t, Path: dir, Env: []string{"PATH=" + dir + "/bin:/usr/bin:/bin", "HOME=" + dir}}
			test(t, d, func(script string) string {
				d.Write("script.sh", script)
				d.Run(0, "mkdir bin && cp "+testkit.Binaries(t)+"/drover bin && chmod -R a+rX . && chmod 777 . project")
				cmd := d.Command(ip + " link set lo up && " + ip + " address add 169.254.7.7/32 dev lo && " +
					ip + " address add 192.0.2.1/32 dev lo && " +
					"exec " + setpriv + " " + flags + " drover lab --hosts 1 --server-config server.yml -- sh -e script.sh")
				cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
				return proc.Start(t, cmd).Exits(0)
			})
		})
	}
}

// mockService answers on two ports of every address, and then runs its arguments.
const mockService = `import http.server, subprocess, sys, threading
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b"mock-answer")
    def log_message(self, *args): pass
for port in 8001, 8002:
    threading.Thread(target=http.server.HTTPServer(("", port), Handler).serve_forever, daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))
`

const mockClient = `import socket
def attempt(name, call):
    try: call(); print(name, "reached")
    except PermissionError: print(name, "refused")
for host, port in ("127.0.0.1", 8001), ("127.0.0.1", 8002), ("localhost", 8002), ("0.0.0.0", 8002), ("::ffff:127.0.0.1", 8002), ("169.254.7.7", 8001):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    attempt(f"{host}:{port}", lambda: socket.socket(family).connect((host, port)))
udp = socket.socket(type=socket.SOCK_DGRAM)
attempt("sendto", lambda: udp.sendto(b"x", ("127.0.0.1", 8002)))
attempt("sendmsg", lambda: udp.sendmsg([b"x"], [], 0, ("127.0.0.1", 8002)))
attempt("dns", lambda: udp.sendto(b"x", ("127.0.0.53", 53)))
attempt("elsewhere", lambda: socket.create_connection(("192.0.2.1", 8002), 60))
own = socket.socket(socket.AF_UNIX); own.bind("own"); own.listen()
attempt("unix", lambda: socket.socket(socket.AF_UNIX).connect("own"))
`

func TestAJobReachesOnlyTheLocalAddressesThatItsRuleGrants(t *testing.T) {
	asEachUser(t, func(t *testing.T, d proc.Dir, run func(string) string) {
		testkit.Need(t, d.Command("python3 -V").Run() == nil, "the system's Python")
		d.Write("server.yml", `rules:
  - {name: shop, certificate: client/shop, actions: [play], hosts: [h1], users: ["*"], local_addresses: ["127.0.0.1:8001"]}
`, "mock.py", mockService, "project/client.py", mockClient, "project/site.yml", `- hosts: h1
  gather_facts: false
  tasks:
    - ping:
    - debug: {msg: "granted {{ lookup('url', 'http://127.0.0.1:8001', use_proxy=false) }}"}
    - {debug: {msg: "lookup {{ lookup('url', 'http://127.0.0.1:8002', use_proxy=false) }}"}, ignore_errors: true}
    - {uri: {url: "http://169.254.7.7:8002", return_content: true}, delegate_to: localhost, ignore_errors: true}
    - {shell: "cd $TMPDIR; python3 {{ playbook_dir }}/client.py", delegate_to: localhost}
`)
		out := run(`drover issue shop --role client; export DROVER_HOME=$PWD/shop; drover init --from shop.pem
cd project; python3 ../mock.py drover play site.yml --stream`)
		proc.Match(t, out, `granted mock-answer`, `!lookup mock-answer`, `ignored=2`,
			`may not connect to 127.0.0.1:8002.*local_addresses`, `may not connect to 169.254.7.7:8002`,
			`127.0.0.1:8001 reached`, `!8002 reached`, `169.254.7.7:8001 refused`, `ffff:127.0.0.1:8002 refused`,
			`sendto refused`, `sendmsg refused`, `dns reached`, `elsewhere reached`, `unix reached`)
	})
}

func TestAJobThatGoesOverALimitIsStoppedAndToldWhich(t *testing.T) {
	asEachUser(t, func(t *testing.T, d proc.Dir, run func(string) string) {
		d.Write("server.yml", "job_memory: 400MiB\njob_processes: 30\njob_disk: 4MiB\n", "project/none", "")
		out := run(`cd project
try() { drover run localhost -m shell -a "$1" || echo "exit $?"; }
try 'dd if=/dev/zero bs=450M count=1 | sleep 600'
try 'for i in $(seq 40); do sleep 600 & done; wait'
try 'for i in 1 2 3; do head -c 2000000 /dev/urandom > $TMPDIR/$i; done; sleep 600'
drover run h1 -m ping; drover jobs list`)
		proc.Match(t, out, `(?s)400 MiB of memory.*job_memory.*exit 1\n.*30 processes.*job_processes.*exit 1\n.*4.0 MiB of disk.*job_disk.*exit 1\n`,
			`(?s)succeeded(.* failed ){3}`)
	})
}
