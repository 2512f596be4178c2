package roles

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	folder   = flag.String("roles", "", "the `folder` that holds the roles")
	sets     = flag.String("sets", "", "the plays to time, each as `ROLE,ROLE`, with spaces between them (default: each role by itself)")
	delays   = flag.String("delays", "0 50", "the round trips, in `ms`")
	runs     = flag.Int("runs", 5, "the runs of Drover behind each median")
	peerRuns = flag.Int("peer-runs", 1, "the runs of a peer behind each median; 0 leaves the peers out")

	changedCount = regexp.MustCompile(`(?m)^h1 +: ok=\d+ +changed=(\d+)`)
)

// tool is a way to run a playbook.
type tool struct {
	name    string
	command []string
	isPeer  bool
}

var (
	local  = tool{name: "Drover", command: []string{"drover", "play"}}
	server = tool{name: "Drover's server", command: []string{"drover", "play", "--server", serverAddress}}
)

// peers gives those that are timed at a round trip.
func (r *rig) peers(roundTrip time.Duration) (peers []tool) {
	env := []string{"env", "ANSIBLE_CONFIG=" + filepath.Join(r.network.Dir, "peer.cfg")}
	if plugins := os.Getenv("MITOGEN_STRATEGY"); plugins != "" {
		// Compression only slows Mitogen down on a link that has no limit of rate.
		peers = append(peers, tool{name: "Mitogen", isPeer: true, command: slices.Concat(env, []string{
			"ANSIBLE_STRATEGY_PLUGINS=" + plugins, "ANSIBLE_STRATEGY=mitogen_linear",
			"ansible-playbook", "-e", `{"mitogen_ssh_compression": false}`,
		})})
	}
	if roundTrip == 0 || len(peers) == 0 {
		peers = append(peers, tool{name: "Ansible", isPeer: true, command: append(env, "ansible-playbook")})
	}
	return peers
}

// timing is what a tool's runs of one playbook gave.
type timing struct {
	walls   []time.Duration
	changed string // On the first host, in the last run.
}

func (t *timing) seconds() float64 {
	return slices.Sorted(slices.Values(t.walls))[(len(t.walls)-1)/2].Seconds()
}

func BenchmarkRoles(b *testing.B) {
	if *folder == "" || *runs < 1 {
		b.Fatal("-roles must name a folder of roles, and -runs must be at least 1")
	}
	plays := roleSets(b)
	roundTrips := roundTrips(b)
	r := newRig(b, *folder)
	fmt.Printf("\nTwo converged hosts, median of %d runs of Drover and %d of a peer\n\n", *runs, *peerRuns)
	fmt.Println("| Roles | Round trip | Drover | Through the server | Peer | Its time | Ratio | Through the server |")
	fmt.Println("|---|--:|--:|--:|---|--:|--:|--:|")
	for _, set := range plays {
		r.network.WriteFile("project/play.yml", "- {hosts: all, become: true, roles: ["+set+"]}\n")
		// The first run converges the hosts, and the second gives the server the project.
		r.play(local, r.inventory(0), &timing{})
		r.play(server, r.inventory(0), &timing{})
		for _, roundTrip := range roundTrips {
			r.compare(set, roundTrip)
		}
	}
}

func roleSets(b *testing.B) []string {
	if named := strings.Fields(*sets); len(named) > 0 {
		return named
	}
	var all []string
	entries, err := os.ReadDir(*folder)
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			all = append(all, entry.Name())
		}
	}
	if len(all) == 0 {
		b.Fatalf("found no roles in %s: %v", *folder, err)
	}
	return all
}

func roundTrips(b *testing.B) (all []time.Duration) {
	for delay := range strings.FieldsSeq(*delays) {
		roundTrip, err := time.ParseDuration(delay + "ms")
		if err != nil {
			b.Fatalf("-delays takes numbers of milliseconds: %v", err)
		}
		all = append(all, roundTrip)
	}
	return all
}

// compare prints a row for each peer. The tools take turns, so that a change in the machine's load meets them alike.
func (r *rig) compare(set string, roundTrip time.Duration) {
	inventory := r.inventory(roundTrip)
	tools := append([]tool{local, server}, r.peers(roundTrip)...)
	timings := make([]timing, len(tools))
	for run := range max(*runs, *peerRuns) {
		for i, t := range tools {
			if t.isPeer && run < *peerRuns || !t.isPeer && run < *runs {
				r.play(t, inventory, &timings[i])
			}
		}
	}
	ours, served := timings[0], timings[1]
	start := fmt.Sprintf("| %s | %d ms | %.3f s | %.3f s |", set, roundTrip.Milliseconds(), ours.seconds(), served.seconds())
	if *peerRuns < 1 {
		fmt.Println(start, "| | | |")
		return
	}
	for i, theirs := range timings[2:] {
		name := tools[2+i].name
		if theirs.changed != ours.changed || theirs.changed != served.changed {
			name += fmt.Sprintf(" (CHANGED %s against %s and %s)", theirs.changed, ours.changed, served.changed)
		}
		fmt.Printf("%s %s | %.2f s | %.0f | %.0f |\n",
			start, name, theirs.seconds(), theirs.seconds()/ours.seconds(), theirs.seconds()/served.seconds())
	}
}

// play adds one run to a timing.
func (r *rig) play(t tool, inventory string, to *timing) {
	cmd := r.network.Command(t.command[0], slices.Concat(t.command[1:], []string{"-i", inventory, "-e", "@roles/vars.yml", "play.yml"})...)
	cmd.Dir = filepath.Join(r.network.Dir, "project")
	start := time.Now()
	out, err := cmd.CombinedOutput()
	to.walls = append(to.walls, time.Since(start))
	if t.isPeer {
		r.disconnect()
	}
	recap := changedCount.FindSubmatch(out)
	if err != nil || recap == nil {
		r.Fatalf("%s failed: %v\n%s", t.name, err, out[max(0, len(out)-4000):])
	}
	to.changed = string(recap[1])
}
