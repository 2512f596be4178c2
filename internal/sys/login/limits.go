package login

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sys/account"
)

// rank orders the domains of limits.conf: a line gives way only to one of the same rank or a higher.
type rank int

const (
	noMatch rank = iota
	everyone
	byGroup
	byUser
)

// kibibytes are the items that limits.conf counts in KiB.
var kibibytes = []string{"core", "data", "fsize", "memlock", "rss", "stack", "as"}

// applyLimits is pam_limits.
func (l *Login) applyLimits(m module) {
	paths := []string{m.arg("conf", "")}
	if paths[0] == "" {
		paths = slices.DeleteFunc(l.files.list("/etc/security/limits.d"), func(path string) bool { return !strings.HasSuffix(path, ".conf") })
		paths = slices.Insert(paths, 0, "/etc/security/limits.conf")
	}
	limits := map[string]uint64{}
	ranks := map[string]rank{}
	priority := l.Priority
	for _, path := range paths {
		for _, line := range lines(l.files.read(path)) {
			fields := strings.Fields(line)
			rank := l.rankOf(fields[0])
			if rank > everyone && len(fields) == 2 && fields[1] == "-" {
				return // This user has no limits.
			}
			if rank == noMatch || len(fields) < 4 {
				continue
			}
			kind, item := strings.ToLower(fields[1]), strings.ToLower(fields[2])
			if n, err := strconv.Atoi(fields[3]); item == "priority" && err == nil {
				priority = n
			}
			value, ok := l.limitValue(item, strings.ToLower(fields[3]))
			for _, side := range []string{"soft", "hard"} {
				if key := side + " " + item; ok && (kind == side || kind == "-") && rank >= ranks[key] {
					limits[key] = value
					ranks[key] = rank
				}
			}
		}
	}
	l.Priority = priority
	for key, value := range limits {
		l.Process = l.WithLimit(key, value)
	}
}

func (l *Login) limitValue(item, text string) (value uint64, ok bool) {
	if _, known := resources[item]; !known {
		return 0, false
	}
	if item == "nice" {
		n, err := strconv.Atoi(text)
		return uint64(20 - min(max(n, -20), 19)), err == nil
	}
	if text == "-1" || text == "unlimited" || text == "infinity" {
		if item != "nofile" {
			return math.MaxUint64, true
		}
		text = strings.TrimSpace(l.files.read("/proc/sys/fs/nr_open"))
	}
	n, err := strconv.ParseUint(text, 10, 64)
	unit := uint64(1)
	if slices.Contains(kibibytes, item) {
		unit = 1 << 10
	} else if item == "cpu" {
		unit = 60
	}
	if n > math.MaxUint64/unit {
		return math.MaxUint64, err == nil
	}
	return n * unit, err == nil
}

func (l *Login) rankOf(domain string) rank {
	group, isGroup := strings.CutPrefix(domain, "@")
	low, high, isRange := strings.Cut(group, ":")
	switch {
	case domain == l.User.Name, isRange && !isGroup && inRange(l.UID, low, high):
		return byUser
	case l.UID == 0 && l.files.exists("/etc/debian_version"): // Debian's PAM gives root only what names root.
		return noMatch
	case domain == "*":
		return everyone
	case !isGroup:
		return noMatch
	case isRange && low == "" && l.inGroupID(high), isRange && inRange(l.GID, low, high), !isRange && l.inGroup(group):
		return byGroup
	}
	return noMatch
}

// inRange takes low:high, low: and :exact.
func inRange(id uint32, low, high string) bool {
	from, fromErr := strconv.ParseUint(cmp.Or(low, high), 10, 32)
	to, toErr := strconv.ParseUint(cmp.Or(high, strconv.FormatUint(math.MaxUint32, 10)), 10, 32)
	return fromErr == nil && toErr == nil && from <= uint64(id) && uint64(id) <= to
}

func (l *Login) inGroupID(text string) bool {
	gid, err := strconv.ParseUint(text, 10, 32)
	return err == nil && slices.Contains(l.User.Groups(), uint32(gid))
}

func (l *Login) inGroup(name string) bool {
	gid, found := account.GroupID(name)
	return found && slices.Contains(l.User.Groups(), gid)
}

// applyUmask is pam_umask.
func (l *Login) applyUmask(m module) {
	const defs = "/etc/login.defs"
	given := m.arg("umask", "")
	if mask, ok := parseUmask(cmp.Or(given, l.files.setting(defs, "UMASK"), l.files.setting("/etc/default/login", "UMASK"))); ok {
		l.Umask = mask
	}
	// Debian's PAM takes usergroups from login.defs too, when the mask comes from there.
	shared := slices.Contains(m.args, "usergroups") ||
		given == "" && l.files.exists("/etc/debian_version") && strings.EqualFold(l.files.setting(defs, "USERGROUPS_ENAB"), "yes")
	if shared && !slices.Contains(m.args, "nousergroups") && l.UID != 0 {
		if gid, found := account.GroupID(l.User.Name); found && gid == l.GID {
			l.Umask = l.Umask&^0o070 | l.Umask>>3&0o070
		}
	}
	for field := range strings.SplitSeq(strings.ToLower(l.User.Comment), ",") {
		text, named := strings.CutPrefix(field, "umask=")
		if mask, ok := parseUmask(text); named && ok {
			l.Umask = mask
		}
	}
}

func parseUmask(text string) (mask uint32, ok bool) {
	n, err := strconv.ParseUint(text, 8, 32)
	return uint32(n) & 0o777, err == nil
}
