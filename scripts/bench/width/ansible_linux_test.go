package width

import (
	"bufio"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

const ansiblePlaybook = "ANSIBLE_CONFIG=$HOME/peer.cfg PYTHONUNBUFFERED=1 ansible-playbook "

func (r *rig) admitAnsible() {
	r.host.WriteFile("/root/.ssh/authorized_keys", []byte(r.network.Run("ssh-keygen -q -t ed25519 -N '' -f key; cat key.pub")), 0o600)
	r.network.WriteFile("known_hosts", r.host.Address+" "+r.host.Run("cat /etc/ssh/ssh_host_ed25519_key.pub"))
	r.network.WriteFile("peer.ini", "h1 ansible_host="+r.host.Address+" ansible_user=root ansible_python_interpreter=/usr/bin/python3\n")
	r.network.WriteFile("peer.cfg", fmt.Sprintf("[defaults]\ninventory=peer.ini\nprivate_key_file=%s/key\n[ssh_connection]\npipelining=true\n"+
		"ssh_args=-o UserKnownHostsFile=%[1]s/known_hosts -o ControlMaster=auto -o ControlPersist=20\n", r.network.Dir))
}

// ansibleStart is the wall time of a playbook with no tasks, once Python's files are cached.
func (r *rig) ansibleStart() (wall time.Duration) {
	r.network.WriteFile("empty.yml", "- {hosts: h1, gather_facts: false}")
	for range 2 {
		wall, _ = r.timed(&sample{dir: "."}, ansiblePlaybook+"empty.yml")
	}
	return wall
}

// timeAnsible fills in a family's rows. What took too long at the usual size is not tried at the larger.
func (r *rig) timeAnsible(rows []*row) {
	for step := range 2 {
		batches := map[string][]*sample{} // By the data that they share.
		for _, row := range rows {
			if step >= len(row.samples) || row.failed() || row.Command != "" && row.Peer == "" {
				continue
			}
			switch s, usual := row.samples[step], row.samples[0]; {
			case usual.ansible >= s.patience(),
				// Ten times the data would run out of time, and takes seconds to load first.
				s.data != "" && 10*usual.ansible >= s.patience() && usual.ansible > 2*s.work:
				s.ansible, s.stopped = usual.ansible, true
			case row.Peer != "":
				r.timePeer(s, row.Peer)
			default:
				batches[s.data] = append(batches[s.data], s)
			}
		}
		for _, batch := range batches {
			for len(batch) > 0 {
				batch = r.timePlaybooks(batch)
			}
		}
	}
}

func (s *sample) patience() time.Duration {
	return max(s.leastPatience, 2*slices.Max(s.walls))
}

// stoppable prepares a script, and a timer that kills all its processes. Reset the timer to set a limit.
func (r *rig) stoppable(script string) (*exec.Cmd, *time.Timer) {
	cmd := r.network.Command("sh", "-ec", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// Ansible's workers have sessions of their own, and it passes TERM on to them.
	timer := time.AfterFunc(time.Hour, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) })
	return cmd, timer
}

func (r *rig) timePeer(s *sample, script string) {
	r.timed(s, "sh prepare.sh")
	cmd, timer := r.stoppable(inFolder(s, "export ANSIBLE_CONFIG=$HOME/peer.cfg\n"+script))
	start := time.Now()
	must(r, cmd.Start())
	timer.Reset(s.patience())
	err := cmd.Wait()
	s.ansible, s.stopped = min(time.Since(start), s.patience()), !timer.Stop()
	if err != nil && !s.stopped {
		r.fail(s, script, err, r.logEnd())
	}
}

// timePlaybooks runs the samples in one ansible-playbook, and times them by when its headings appear.
// If one fails or has to be stopped, it returns those after it.
func (r *rig) timePlaybooks(batch []*sample) (rest []*sample) {
	script := ansiblePlaybook
	if batch[0].data != "" {
		script += "-e @" + batch[0].dir + "/data.json"
	}
	for _, s := range batch {
		r.network.WriteFile(s.dir+"/prepare.yml", asJSON(r, onHost("prepare", nil, map[string]any{"raw": "sh /" + s.dir + "/prepare.sh"})))
		script += " " + s.dir + "/prepare.yml " + s.dir + "/play.yml"
	}
	cmd, timer := r.stoppable(script + " 2>&1")
	output, err := cmd.StdoutPipe()
	must(r, err)
	must(r, cmd.Start())
	var start time.Time
	var timing bool
	var seen string
	lines := bufio.NewScanner(output)
	for lines.Buffer(nil, 1<<30); lines.Scan(); {
		switch line := lines.Text(); {
		case len(batch) == 0 || batch[0].failed:
		case strings.HasPrefix(line, "fatal: ") || strings.HasPrefix(line, "failed: "):
			if timer.Stop() {
				timer.Reset(0)
				r.fail(batch[0], "ansible-playbook", errors.New("a task failed"), ending(seen+line))
			}
		case strings.HasPrefix(line, "PLAY ["+timedPlay+"]"):
			timing, start = true, time.Time{}
		case timing && start.IsZero() && strings.HasPrefix(line, "TASK ["):
			start = time.Now()
			timer.Reset(batch[0].patience())
		case timing && strings.HasPrefix(line, "PLAY RECAP") && timer.Stop():
			timer.Reset(time.Hour)
			batch[0].ansible = time.Since(start)
			timing, batch = false, batch[1:]
		default:
			seen = ending(seen + line[:min(len(line), 1500)] + "\n")
		}
	}
	if err := cmd.Wait(); timer.Stop() && len(batch) > 0 {
		r.fail(batch[0], "ansible-playbook", err, seen)
	}
	if len(batch) == 0 {
		return nil
	}
	batch[0].ansible, batch[0].stopped = batch[0].patience(), true
	r.host.Run("systemctl kill --signal KILL ssh; systemctl reset-failed; systemctl restart ssh") // Its module may still be at work.
	return batch[1:]
}
