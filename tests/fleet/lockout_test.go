//go:build fleet

package fleet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/drover-project/drover/tests/bootroot"
)

// withFirewalls boots with firewalld and ufw both enabled.
var withFirewalls = bootroot.Options{Packages: []string{"nftables", "iptables", "ufw", "firewalld"}}

// listRules prints all rules without their counters, or the process that owns them.
const listRules = `nft list tables | sort | while read -r table; do nft --stateless list $table 2>/dev/null; done |
		sed 's/ # progname.*//; /flags .*persist/d; /^$/d'
	for save in iptables-nft-save ip6tables-nft-save iptables-legacy-save ip6tables-legacy-save; do
		$save 2>/dev/null | grep -E '^-|DROP' | sort -s -k2,2
	done`

func startWithFirewalls(t *testing.T) *bootroot.Host {
	h := bootroot.Start(t, withFirewalls)
	h.Run("systemctl disable --now firewalld")
	return h
}

// shellPlay has a task named "step N" for each script.
func shellPlay(scripts ...string) string {
	play := "- hosts: all\n  gather_facts: false\n  tasks:\n"
	for i, script := range scripts {
		play += fmt.Sprintf("    - {name: step %d, shell: %q, ignore_errors: true}\n", i+1, script)
	}
	return play
}

// locksOut runs a play that must fail with those words, and leave the host reachable with the rules that it had.
func locksOut(t *testing.T, h *bootroot.Host, play string, patterns ...string) {
	t.Helper()
	before := h.Run(listRules)
	out, err := h.TryPlay(play, "--timeout", "3")
	fails(t, append(patterns, `has put its earlier rules back, and can be reached`, `next boot`, `failed=1`)...)(out, err)
	if diff := udiff.Unified("before", "after", before, h.Run(listRules)); diff != "" {
		t.Fatalf("the rules differ:\n%s\nafter:\n%s", diff, out)
	}
	h.Network.Run("drover run --enrolled -m ping " + h.Name)
}

func onlySSH(program string) string {
	return strings.ReplaceAll(`X -F; X -A INPUT -m conntrack --ctstate ESTABLISHED -j ACCEPT
		X -A INPUT -p tcp --dport 22 -j ACCEPT; X -P INPUT DROP`, "X", program)
}

const richRules = `
table inet rich {
	counter seen {}
	quota monthly { over 10 mbytes }
	set blocked { type ipv4_addr; flags interval; elements = { 10.0.0.0/8, 11.0.0.0/8, 172.16.0.1, 240.0.0.0/4 }; }
	set pairs { type ipv4_addr . inet_service; flags interval; elements = { 10.0.0.0/24 . 80-90, 10.9.0.1 . 22 }; }
	set flood { type ipv6_addr; flags dynamic; timeout 1m; size 1000; }
	set many { type ipv4_addr; flags interval; }
	map ports { type inet_service : verdict; elements = { 25 : drop, 80 : jump web }; }
	chain web { counter name seen; quota name monthly drop; limit rate 5/second log prefix "web " accept; }
	chain input {
		type filter hook input priority 10; policy accept;
		ct state vmap { established : accept, invalid : drop }
		ip saddr @blocked reject with icmp type admin-prohibited comment "known bad"
		ip saddr . tcp dport @pairs accept
		tcp dport { 23, 135-139 } reject with tcp reset
		tcp dport 8080 add @flood { ip6 saddr limit rate over 10/second } drop
		tcp dport vmap @ports
		udp dport 53 jump { ip saddr 10.0.0.1 counter accept; drop; }
		fib daddr type broadcast iifname "eth*" meta mark set 1 drop
	}
	chain out { type nat hook postrouting priority 100; ip saddr 10.8.0.0/24 masquerade random; udp dport 9 snat ip to 10.0.0.1:90; }
}`

func TestRulesComeBackWhole(t *testing.T) {
	t.Parallel()
	h := startWithFirewalls(t)
	locksOut(t, h, shellPlay(onlySSH("iptables-legacy")), `iptables-legacy -I INPUT -p tcp --dport 7411`)

	h.WriteFile("/root/rich.nft", []byte(richRules), 0o600)
	h.Run(`nft -f /root/rich.nft
		echo "add element inet rich many { $(for a in $(seq 20); do seq -f "12.$a.%g.0/25," 250; done) }" | nft -f -
		for x in iptables-nft ip6tables-nft iptables-legacy ip6tables-legacy; do
			$x -N mine; $x -A INPUT -p tcp -m multiport --dports 81,82 -m comment --comment why -j mine
			$x -A mine -p tcp -m recent --set -j REJECT --reject-with tcp-reset
			$x -A mine -p udp --dport 5 -m limit --limit 3/min -j LOG; $x -P FORWARD DROP
			$x -t nat -A POSTROUTING -o eth9 -j MASQUERADE; $x -t nat -A PREROUTING -p tcp --dport 83 -j REDIRECT --to-ports 84
		done`)
	matches(t, h.Run(listRules), `12\.20\.250\.0/25`, `tcp-reset`)
	locksOut(t, h, shellPlay("true", "nft flush ruleset; ip6tables-legacy -F; iptables-legacy -t nat -F;"+onlySSH("iptables-nft"), "iptables -A OUTPUT"),
		`the task 'step 2' left h1 with`)
}

func TestFirewallTools(t *testing.T) {
	t.Parallel()
	h := startWithFirewalls(t)
	locksOut(t, h, shellPlay(`echo 'table inet filter { chain input { type filter hook input priority 0; policy drop;
		ct state established accept; tcp dport 22 accept; }; }' >/etc/nftables.conf; systemctl restart nftables`),
		`nft insert rule inet filter input tcp dport 7411 accept`, `This run wrote /etc/nftables.conf`)
	locksOut(t, h, shellPlay("systemctl start firewalld; firewall-cmd --state"), `firewall-cmd --permanent --add-port=7411/tcp`)
	h.Play(shellPlay("systemctl start firewalld; firewall-cmd --state", "firewall-cmd --add-port=7411/tcp"))
	locksOut(t, h, shellPlay("firewall-cmd --reload"), `firewalld was stopped`)
	h.Play(shellPlay("firewall-offline-cmd --add-port=7411/tcp; systemctl start firewalld"))
	matches(t, h.Run("firewall-cmd --state; firewall-cmd --list-ports; systemctl stop firewalld; nft flush ruleset"), `^running\n7411/tcp`)

	t.Log("a reboot would make it last")
	locksOut(t, h, shellPlay("ufw allow 22; ufw --force enable")+"    - reboot:\n", `the host was not rebooted`, `ufw allow in 7411/tcp`)
	h.Play(shellPlay("ufw --force enable", "ufw allow 7411/tcp"))
	locksOut(t, h, shellPlay("ufw delete allow 7411/tcp"), `/etc/ufw/user.rules`)
}

func TestFirewallOverIPv6(t *testing.T) {
	t.Parallel()
	h := startWithFirewalls(t)
	h.Run("ip address add fd00::2/64 dev eth0 nodad")
	h.Network.Run("ip address add fd00::1/64 dev lan nodad; drover hosts add h1 fd00::2")
	h.Play(shellPlay(onlySSH("iptables")))
	locksOut(t, h, shellPlay("ip6tables-legacy -A INPUT -p tcp --syn -j DROP"), `\[fd00::2\]:7411`)
}

func TestShutThenOpened(t *testing.T) {
	t.Parallel()
	h := startWithFirewalls(t)
	// The pause is longer than a host waits for a controller that has gone.
	h.Play(shellPlay(onlySSH("iptables")) + "    - pause: {seconds: 18}\n    - iptables: {chain: INPUT, protocol: tcp, destination_port: '7411', jump: ACCEPT}\n")
	h.Play(shellPlay("iptables -A INPUT -s 10.0.0.1 -j DROP; systemctl restart drover-agent", "true"))
	h.Await(`[ "$(pgrep -fc 'drover-agent [_]_worker')" = 1 ]`)
	matches(t, h.Run("iptables -S"), `-P INPUT DROP`, `--dport 7411`, `10\.0\.0\.1`)
	locksOut(t, h, shellPlay("iptables -D INPUT -p tcp --dport 7411 -j ACCEPT; systemctl restart drover-agent"))
}

func TestResumeAfterARollback(t *testing.T) {
	t.Parallel()
	h := startWithFirewalls(t)
	play := func(firewall string) string {
		return shellPlay("echo before >>/run/steps", firewall, "echo after >>/run/steps")
	}
	h.Network.WriteFile("site.yml", play(onlySSH("iptables")))
	fails(t, `has put its earlier rules back`, `to continue: drover resume`)(h.Network.Try("drover play site.yml --enrolled --timeout 3"))
	h.Network.WriteFile("site.yml", play(onlySSH("iptables")+"; iptables -A INPUT -p tcp --dport 7411 -j ACCEPT"))
	fails(t, `the outcome of 'step 3' is unknown on h1`)(h.Network.Try("drover resume"))
	h.Network.Run("drover resume --unknown skip")
	matches(t, h.Run("cat /run/steps; iptables -S"), `\Abefore\nafter\n-P INPUT DROP`, `--dport 7411`)
}

func TestHostUndoesALockoutAlone(t *testing.T) {
	t.Parallel()
	h := startWithFirewalls(t)
	h.Network.WriteFile("site.yml", shellPlay(onlySSH("iptables"), "touch /run/shut; sleep 600"))
	controller := h.Network.Command("drover", "play", "site.yml", "--enrolled")
	if err := controller.Start(); err != nil {
		t.Fatal(err)
	}
	h.Await("test -e /run/shut")
	_ = controller.Process.Kill()
	_ = controller.Wait()
	h.Await(`grep firewall-restored /var/lib/drover/audit.jsonl`)
	h.Network.Run("drover run --enrolled h1 -m ping")

	t.Log("rules that cut the open connection too")
	locksOut(t, h, shellPlay("iptables -P INPUT DROP; iptables -P OUTPUT DROP"), `the task 'step 1'`)
}

func TestAPlayKeepsItsAgent(t *testing.T) {
	t.Parallel()
	h := startWithFirewalls(t)
	const play = "- hosts: all\n  gather_facts: false\n  tasks:\n    - {service: {name: '{{ item }}', enabled: false}, loop: [drover-agent]}\n"
	fails(t, `would disable drover-agent`, `drover_allow_lockout: true`)(h.TryPlay(play))
	h.Run("systemctl is-enabled drover-agent")
	h.Play(play, "-e", "drover_allow_lockout=true")
	fails(t, `disabled`)(h.Try("systemctl is-enabled drover-agent"))
	h.Play(shellPlay(onlySSH("iptables")), "-e", "drover_allow_lockout=true")
	matches(t, h.Run("iptables -S"), `-P INPUT DROP`)
}
