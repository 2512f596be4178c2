//go:build fleet

package fleet

import (
	"testing"

	"github.com/drover-project/drover/tests/bootroot"
	"github.com/drover-project/drover/tests/proc"
)

// TestBehindRelaysAndNAT has sshd purged everywhere, and the controller can connect to only one of its four hosts:
//
//	controller -- outer -- 10.1.0.0/24 -- inner -- 10.2.0.0/24 -- db
//
// A booted root can't forward packets, so the host nat has NAT's effect from a firewall: it lets only replies in.
func TestBehindRelaysAndNAT(t *testing.T) {
	t.Parallel()
	n := bootroot.NewNetwork(t)
	boot := func(name, addresses string) *bootroot.Host {
		h := n.Boot(name, bootroot.Options{Packages: []string{"openssh-server", "nftables", "ufw"}})
		h.InstallAgent()
		h.Run(`dpkg --purge openssh-server; ! command -v sshd || exit 1; link=$(ip -o route show to match ` + bootroot.ControllerAddress + ` | sed -n '1s/.* dev \([^ ]*\).*/\1/p'); ` + addresses)
		return h
	}
	const private = "ip route flush dev $link; ip -4 address flush dev $link; "
	outer := boot("outer", "ip address add 10.1.0.1/24 dev $link")
	inner := boot("inner", private+"ip address add 10.1.0.2/24 dev $link; ip address add 10.2.0.1/24 dev $link")
	db := boot("db", private+"ip address add 10.2.0.2/24 dev $link")
	nat := boot("nat", `nft 'add table inet nat
		add chain inet nat in { type filter hook input priority 0; policy drop; }
		add rule inet nat in ct state established accept'`)

	n.Run("drover init")
	enroll := func(h *bootroot.Host, issueFlags, enrollFlags string) {
		h.WriteFile("/run/enrolment.pem", []byte(n.Run("drover issue "+h.Name+" --out - "+issueFlags)), 0o600)
		h.Run("drover-agent enroll /run/enrolment.pem " + enrollFlags + "; systemctl restart drover-agent")
	}
	enroll(outer, "--address "+outer.Address, "--relay-to 10.1.0.0/24")
	enroll(inner, "--address 10.1.0.2 --via outer", "--relay-to 10.2.0.0/24")
	enroll(db, "--address 10.2.0.2 --via inner", "")
	proc.Start(t, n.Command("drover", "serve")).Await("serving")
	nat.Run("drover-agent join --dial-out --server " + bootroot.ControllerAddress + " " + n.Run("drover token nat"))
	matches(t, nat.Run("echo listening: $(ss -Hltn)"), `^listening:$`)
	fails(t, `can't connect to 10.2.0.2:7411`)(n.Try(`drover run --enrolled db -m ping -e '{"drover_via": "", "ansible_ssh_retries": 0}'`))

	n.WriteFile("shop/roles/motd/tasks/main.yml", "- copy: {content: '{{ inventory_hostname }} {{ word }}', dest: /etc/motd}\n  notify: restart\n")
	n.WriteFile("shop/roles/motd/handlers/main.yml", "- name: restart\n  systemd_service: {name: drover-agent, state: restarted}\n")
	n.WriteFile("shop/site.yml", "- hosts: all\n  roles: [motd]\n")
	play := func(word, flags string) {
		n.Run("cd shop; drover play site.yml --enrolled -e word=" + word + flags)
		for _, h := range []*bootroot.Host{outer, inner, db, nat} {
			matches(t, h.Run("cat /etc/motd"), "^"+h.Name+" "+word+"$")
		}
	}
	play("job", " --server 127.0.0.1")
	matches(t, n.Run(`(cat "$(command -v drover-agent)"; echo) >new; drover hosts upgrade --from new; drover hosts renew`),
		`^db: upgraded`, `^nat: upgraded`, `^db: renewed`, `^nat: renewed`)
	play("direct", "")
	for _, way := range []string{"", "DROVER_SERVER=127.0.0.1"} {
		matches(t, n.Run("for host in db nat; do "+way+" drover shell $host cat /etc/motd; done"), `db direct`, `nat direct`)
	}

	for _, h := range []*bootroot.Host{db, nat} {
		h.Run("useradd -m -s /bin/bash ann; echo 'ann soft nofile 777' >>/etc/security/limits.conf; echo SITE=shop >>/etc/environment")
		for _, way := range []string{"", "--server 127.0.0.1 "} {
			shell := "drover shell -t " + way + "ann@" + h.Name
			matches(t, n.Run(shell+` 'test -O $(tty) && echo $(id -un) $PWD $SITE $(ulimit -n); setsid sleep 600 &'`),
				`^ann /home/ann shop 777`)
			n.Run("drover cp " + way + "shop/site.yml ann@" + h.Name + ":")
			h.Run(`! pgrep -u ann sleep || exit 1; test "$(stat -c %U ~ann/site.yml)" = ann; rm ~ann/site.yml`)
		}
	}

	t.Log("a ufw role that forgets the agent's port")
	n.WriteFile("shop/roles/ufw/tasks/main.yml", `
- command: ufw allow 22/tcp
- command: ufw default deny outgoing
- {name: enable, command: ufw --force enable}
`)
	n.WriteFile("shop/ufw.yml", "- hosts: db:nat\n  roles: [ufw]\n")
	fails(t, `the task 'ufw : enable' left db with`, `ufw allow in 7411/tcp`, `left nat with .*can't dial its server`, `ufw allow out \d+/tcp`,
		`/etc/ufw/user.rules`)(n.Try("cd shop; drover play ufw.yml --enrolled --timeout 4 --server 127.0.0.1"))
	play("after", "")
}
