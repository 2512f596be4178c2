package agent

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/agent/internal/pool"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

// A crowd is a process of many agents, each with its own certificate, address and
// table of tasks. They share their plugins: no one machine holds a process for each.
const (
	crowdVariable = "DROVER_TEST_CROWD"
	crowdSize     = 2500 // Each takes three descriptors.
)

func TestMain(m *testing.M) {
	ServePluginIfAsked()
	if dir := os.Getenv(crowdVariable); dir != "" {
		if err := serveCrowd(dir); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

// serveCrowd serves an agent for each folder in dir, prints their inventory, and ends with its input.
func serveCrowd(dir string) error {
	hosts, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	plugins := pool.New(zap.NewNop(), false, "")
	defer plugins.Close()
	for _, host := range hosts {
		state := filepath.Join(dir, host.Name())
		store, err := identity.Open(state)
		if err != nil {
			return err
		}
		server, err := newOnPool(Config{Identity: store, StateDir: state, Logger: zap.NewNop()}, plugins)
		if err != nil {
			return err
		}
		var n int
		_, _ = fmt.Sscanf(host.Name(), "n%d", &n)
		ip := net.IPv4(127, 1, byte(n>>8), byte(n))
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
		if err != nil {
			return err
		}
		go func() { _ = server.Serve(listener) }()
		fmt.Printf("%s ansible_host=%s drover_port=%d\n", host.Name(), ip, listener.Addr().(*net.TCPAddr).Port)
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// startCrowds returns a folder with the inventory of that many running agents, and a home that they trust.
func startCrowds(b *testing.B, hosts int) proc.Dir {
	dir := proc.NewDir(b)
	cas, err := identity.NewCAs("crowd", time.Now())
	proc.Must(b, err)
	enrol := func(role identity.Role, name, folder string) {
		credentials, err := cas.Mint(identity.Grant{ID: identity.ID{Role: role, Name: name}, Life: 365 * 24 * time.Hour}, time.Now())
		proc.Must(b, err)
		proc.Must(b, credentials.SaveWith(folder, os.WriteFile))
	}
	enrol(identity.RoleAdmin, "bench", filepath.Join(dir.Path, "home", "identity"))
	var inventory strings.Builder
	for first := 0; first < hosts; first += crowdSize {
		crowd, size := filepath.Join(dir.Path, fmt.Sprint("crowd", first)), min(crowdSize, hosts-first)
		for i := range size {
			name := fmt.Sprint("n", first+i+1)
			enrol(identity.RoleAgent, name, filepath.Join(crowd, name))
		}
		cmd := exec.Command("/proc/self/exe")
		cmd.Env, cmd.Stderr = append(os.Environ(), crowdVariable+"="+crowd), os.Stderr
		input, err := cmd.StdinPipe()
		proc.Must(b, err)
		output, err := cmd.StdoutPipe()
		proc.Must(b, err)
		proc.Must(b, cmd.Start())
		b.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
		lines := bufio.NewReader(output)
		for range size {
			line, err := lines.ReadString('\n')
			proc.Must(b, err)
			inventory.WriteString(line)
		}
	}
	dir.Write("hosts.ini", inventory.String())
	return dir.With("DROVER_HOME=" + filepath.Join(dir.Path, "home"))
}

// BenchmarkFleet runs a task on cold connections and one on open ones, and reports medians.
// If OTHER_DROVER is the path of another build, that takes turns with this one on the same agents.
func BenchmarkFleet(b *testing.B) {
	for _, hosts := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprint(hosts), func(b *testing.B) {
			dir := startCrowds(b, hosts)
			programs := map[string]string{"": "drover"}
			if other := os.Getenv("OTHER_DROVER"); other != "" {
				programs["other-"] = other
			}
			figures := map[string][]float64{}
			for b.Loop() {
				for prefix, program := range programs {
					for unit, figure := range measurePlay(b, dir, program, hosts) {
						figures[prefix+unit] = append(figures[prefix+unit], figure)
					}
				}
			}
			for unit, all := range figures {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2], unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

var secondTask = regexp.MustCompile(`([\d.]+s)  Again \(slowest`)

// measurePlay gives figures by unit. The cold time is the whole command but for the second task.
// CPU time and memory are the controller's alone.
func measurePlay(b *testing.B, dir proc.Dir, program string, hosts int) map[string]float64 {
	playbook := filepath.Join(testkit.Root(b), "scripts/bench/workloads/ping.yml")
	began := time.Now()
	play := dir.Start(program + " play -i hosts.ini --profile " + playbook)
	output := play.Exits(0)
	whole := time.Since(began)
	if done := strings.Count(output, ": ok=2 "); done != hosts {
		b.Fatalf("%d of %d hosts ran both tasks", done, hosts)
	}
	warm, err := time.ParseDuration(secondTask.FindStringSubmatch(output)[1])
	proc.Must(b, err)
	cpu := play.ProcessState.UserTime() + play.ProcessState.SystemTime()
	peakKiB := float64(play.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	return map[string]float64{
		"cold-s":      (whole - warm).Seconds(),
		"open-s":      warm.Seconds(),
		"peak-MiB":    peakKiB / 1024,
		"KiB/host":    peakKiB / float64(hosts),
		"cpu-ms/host": cpu.Seconds() * 1000 / float64(hosts),
	}
}
