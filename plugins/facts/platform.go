package facts

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/sdk"
)

func platformFacts(_ context.Context, h *host) (sdk.Values, error) {
	var u unix.Utsname
	if err := unix.Uname(&u); err != nil {
		return nil, err
	}
	node, machine := unix.ByteSliceToString(u.Nodename[:]), unix.ByteSliceToString(u.Machine[:])
	facts := sdk.NewValues("system", unix.ByteSliceToString(u.Sysname[:]), "kernel", unix.ByteSliceToString(u.Release[:]),
		"kernel_version", unix.ByteSliceToString(u.Version[:]), "machine", machine, "hostname", field(node, ".", 0),
		"nodename", node, "userspace_bits", strconv.Itoa(strconv.IntSize), "architecture", machine)
	if len(machine) == 4 && strings.HasSuffix(machine, "86") {
		facts.Set("architecture", "i386")
	}
	if strings.Contains(machine, "86") {
		facts.Set("userspace_architecture", map[int]string{32: "i386", 64: "x86_64"}[strconv.IntSize])
	}
	setIf(&facts, "machine_id", field(cmp.Or(h.text("/var/lib/dbus/machine-id"), h.text("/etc/machine-id")), "\n", 0))
	return facts, nil
}

// fqdnFacts turns the host's name into an address and back, and takes the
// first name with a dot in it.
func fqdnFacts(ctx context.Context, h *host) (sdk.Values, error) {
	node, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	fqdn := h.fqdn(ctx, node)
	if ctx.Err() != nil {
		h.task.Warn("DNS did not answer for %s, so that is the fqdn; add it to /etc/hosts to spare the wait", node)
	}
	_, domain, _ := strings.Cut(fqdn, ".")
	return sdk.NewValues("fqdn", fqdn, "domain", domain), nil
}

// FQDN is the fact fqdn of a host with that name.
func FQDN(ctx context.Context, node string) string { return tree("").fqdn(ctx, node) }

func (t tree) fqdn(ctx context.Context, node string) string {
	names := t.hostsFileNames(node)
	if names == nil {
		if addresses, err := net.DefaultResolver.LookupHost(ctx, node); err == nil {
			names, _ = net.DefaultResolver.LookupAddr(ctx, addresses[0]) // Many addresses have no name.
		}
	}
	names = append(names, node)
	dotted := slices.IndexFunc(names[:len(names)-1], func(name string) bool { return strings.Contains(strings.TrimSuffix(name, "."), ".") })
	return strings.TrimSuffix(names[max(dotted, 0)], ".")
}

// hostsFileNames answers as the C library does, from an address's first line alone.
func (t tree) hostsFileNames(name string) []string {
	first := map[string][]string{}
	for line := range strings.Lines(t.text("/etc/hosts")) {
		words := strings.Fields(field(line, "#", 0))
		if len(words) < 2 {
			continue
		}
		if first[words[0]] == nil {
			first[words[0]] = words[1:]
		}
		if slices.ContainsFunc(words[1:], func(word string) bool { return strings.EqualFold(word, name) }) {
			return first[words[0]]
		}
	}
	return nil
}

func cmdlineFacts(_ context.Context, h *host) (sdk.Values, error) {
	words, err := shlex.Split(h.text("/proc/cmdline"))
	last, every := sdk.Values{}, sdk.Values{}
	for _, word := range words {
		var setting any = true
		name, text, hasValue := strings.Cut(word, "=")
		if hasValue {
			setting = text
		}
		last.Set(name, setting)
		if earlier, isList := every.Get(name).([]any); isList {
			setting = slices.Concat(earlier, []any{setting})
		} else if every.Has(name) {
			setting = []any{every.Get(name), setting}
		}
		every.Set(name, setting)
	}
	return sdk.NewValues("cmdline", last, "proc_cmdline", every), err
}

// zone reads the time zone afresh, since an earlier task may have changed it.
func (h *host) zone() *time.Location {
	if name := strings.TrimPrefix(h.task.Getenv("TZ"), ":"); name != "" {
		if zone, err := time.LoadLocation(name); err == nil {
			return zone
		}
	}
	data, _ := os.ReadFile(h.path("/etc/localtime"))
	if zone, err := time.LoadLocationFromTZData("", data); err == nil {
		return zone
	}
	return time.UTC
}

func dateTimeFacts(_ context.Context, h *host) (sdk.Values, error) {
	now := time.Now().In(h.zone())
	summer := now
	if other := now.AddDate(0, 6, 0); other.IsDST() {
		summer = other
	}
	epoch, daysSinceMonday := strconv.FormatInt(now.Unix(), 10), (int(now.Weekday())+6)%7
	return sdk.NewValues("date_time", sdk.NewValues(
		"year", now.Format("2006"), "month", now.Format("01"), "weekday", now.Format("Monday"),
		"weekday_number", strconv.Itoa(int(now.Weekday())), "weeknumber", fmt.Sprintf("%02d", (now.YearDay()+6-daysSinceMonday)/7),
		"day", now.Format("02"), "hour", now.Format("15"), "minute", now.Format("04"), "second", now.Format("05"),
		"epoch", epoch, "epoch_int", epoch, "date", now.Format(time.DateOnly), "time", now.Format(time.TimeOnly),
		"iso8601_micro", now.UTC().Format("2006-01-02T15:04:05.000000Z"), "iso8601", now.UTC().Format(time.RFC3339),
		"iso8601_basic", strings.Replace(now.Format("20060102T150405.000000"), ".", "", 1),
		"iso8601_basic_short", now.Format("20060102T150405"),
		"tz", now.Format("MST"), "tz_dst", summer.Format("MST"), "tz_offset", now.Format("-0700"))), nil
}

func loadFacts(_ context.Context, h *host) (sdk.Values, error) {
	var one, five, fifteen float64
	if _, err := fmt.Sscan(h.text("/proc/loadavg"), &one, &five, &fifteen); err != nil {
		return nil, fmt.Errorf("read /proc/loadavg: %w", err)
	}
	return sdk.NewValues("loadavg", sdk.NewValues("1m", one, "5m", five, "15m", fifteen)), nil
}

func chrootFacts(_ context.Context, h *host) (sdk.Values, error) {
	ours, err := os.Stat("/")
	if err != nil {
		return nil, err
	}
	first, err := os.Stat("/proc/1/root/.") // Only root may look.
	elsewhere := err == nil && !os.SameFile(ours, first)
	return sdk.NewValues("is_chroot", elsewhere || h.task.Getenv("debian_chroot") != "" || !h.exists("/proc/1")), nil
}

func dnsFacts(_ context.Context, h *host) (sdk.Values, error) {
	dns := sdk.Values{}
	for line := range strings.Lines(h.text("/etc/resolv.conf")) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch name, rest := words[0], words[1:]; name {
		case "nameserver":
			earlier, _ := dns.Get("nameservers").([]string)
			dns.Set("nameservers", append(earlier, rest...))
		case "domain":
			dns.Set(name, rest[0])
		case "search", "sortlist":
			dns.Set(name, rest)
		case "options":
			options := sdk.Values{}
			for _, option := range rest {
				key, text, _ := strings.Cut(option, ":")
				options.Set(key, cmp.Or(orNil(text), any(true)))
			}
			dns.Set(name, options)
		}
	}
	return sdk.NewValues("dns", dns), nil
}
