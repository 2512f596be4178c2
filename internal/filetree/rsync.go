package filetree

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/sys/safefile"
)

// Options say how a tree is mirrored. They mean what rsync's of the same names do.
type Options struct {
	Recursive, Dirs, Links, CopyLinks bool
	Perms, Times, Owner, Group        bool
	OmitDirTimes, NumericIDs          bool

	Checksum, SizeOnly, IgnoreTimes  bool
	Existing, IgnoreExisting, Update bool
	Delete, DeleteExcluded           bool
	Force, KeepDirLinks, MakePath    bool
	DryRun                           bool

	Chmod                 string   // Comma-separated modes, each perhaps after D or F.
	ChownUser, ChownGroup string   // From --chown.
	Rules                 []string // Filter rules, in order.

	Owners safefile.Owners `json:"-"`
}

func (o *Options) switches() map[string]*bool {
	return map[string]*bool{
		"recursive": &o.Recursive, "r": &o.Recursive, "dirs": &o.Dirs, "d": &o.Dirs,
		"links": &o.Links, "l": &o.Links, "copy-links": &o.CopyLinks, "L": &o.CopyLinks,
		"perms": &o.Perms, "p": &o.Perms, "times": &o.Times, "t": &o.Times,
		"owner": &o.Owner, "o": &o.Owner, "group": &o.Group, "g": &o.Group,
		"omit-dir-times": &o.OmitDirTimes, "O": &o.OmitDirTimes, "numeric-ids": &o.NumericIDs,
		"checksum": &o.Checksum, "c": &o.Checksum, "size-only": &o.SizeOnly,
		"ignore-times": &o.IgnoreTimes, "I": &o.IgnoreTimes,
		"existing": &o.Existing, "ignore-non-existing": &o.Existing, "ignore-existing": &o.IgnoreExisting,
		"update": &o.Update, "u": &o.Update,
		"delete": &o.Delete, "delete-after": &o.Delete, "delete-delay": &o.Delete, "delete-excluded": &o.DeleteExcluded,
		"force": &o.Force, "keep-dirlinks": &o.KeepDirLinks, "K": &o.KeepDirLinks, "mkpath": &o.MakePath,
		"dry-run": &o.DryRun, "n": &o.DryRun,
	}
}

// outcomeless are the options that only tune rsync's transport or its chatter.
const outcomeless = " v verbose q quiet z compress h human-readable P progress partial stats motd i itemize-changes W whole-file F delay-updates "

// Parse adds rsync's command-line options, and refuses by name any that a mirror can't honour.
func (o *Options) Parse(words []string) error {
	for i := 0; i < len(words); i++ {
		name, argument, hasArgument := strings.Cut(words[i], "=")
		if takesArgument(name) {
			if !hasArgument {
				if i++; i == len(words) {
					return fmt.Errorf("the rsync option %s needs a value", name)
				}
				argument = words[i]
			}
			if err := o.set(name, argument); err != nil {
				return err
			}
			continue
		}
		names := strings.Split(strings.TrimPrefix(name, "-"), "")
		if long, ok := strings.CutPrefix(name, "--"); ok {
			names = []string{long}
		}
		for _, flag := range names {
			if hasArgument || !strings.HasPrefix(name, "-") || !o.toggle(flag) {
				return fmt.Errorf("the rsync option %q is not supported: synchronize runs over Drover's own connection, "+
					"without rsync; remove the option, or run rsync with the command module", words[i])
			}
		}
	}
	return nil
}

func takesArgument(name string) bool {
	switch name {
	case "--exclude", "--include", "--filter", "-f", "--exclude-from", "--include-from", "--chmod", "--chown":
		return true
	}
	return false
}

func (o *Options) toggle(name string) bool {
	name, off := strings.CutPrefix(name, "no-")
	if name == "a" || name == "archive" {
		o.Recursive, o.Links, o.Perms, o.Times, o.Owner, o.Group = true, true, true, true, true, true
		return !off
	}
	if flag := o.switches()[name]; flag != nil {
		*flag = !off
		return true
	}
	return strings.Contains(outcomeless, " "+name+" ")
}

func (o *Options) set(name, argument string) error {
	sign := "- "
	if strings.HasPrefix(name, "--include") {
		sign = "+ "
	}
	rule := func(pattern string) string {
		if strings.HasPrefix(pattern, "+ ") || strings.HasPrefix(pattern, "- ") {
			return pattern
		}
		return sign + pattern
	}
	switch name {
	case "--exclude", "--include":
		o.Rules = append(o.Rules, rule(argument))
	case "--filter", "-f":
		o.Rules = append(o.Rules, argument)
	case "--chmod":
		o.Chmod = strings.TrimPrefix(o.Chmod+","+argument, ",")
	case "--chown":
		o.ChownUser, o.ChownGroup, _ = strings.Cut(argument, ":")
	default:
		patterns, err := os.ReadFile(argument)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for line := range strings.Lines(string(charset.UTF8(patterns))) {
			if line = strings.TrimRight(line, "\r\n"); line != "" && line[0] != '#' && line[0] != ';' {
				o.Rules = append(o.Rules, rule(line))
			}
		}
	}
	return nil
}

// List scans src as the sender of a mirror. It warns of each file that it can't send.
func (o *Options) List(ctx context.Context, src string, warn func(text string)) (*Manifest, error) {
	filter, err := NewFilter(o.Rules)
	if err != nil {
		return nil, err
	}
	skipped := func(name string) { warn("skipping non-regular file " + name) }
	options := ScanOptions{Links: SkipLinks, Shallow: !o.Recursive, Filter: filter, Skipped: skipped}
	if o.CopyLinks {
		options.Links = FollowLinks
	} else if o.Links {
		options.Links = KeepLinks
	}
	m, err := Scan(src, RootName(src), options)
	if err != nil {
		return nil, err
	}
	if len(m.Entries) > 0 && m.Entries[0].Kind == Dir && !o.Recursive && !o.Dirs {
		warn("skipping directory " + src + ", since neither recursive nor dirs is set")
		return &Manifest{}, nil
	}
	if !o.NumericIDs {
		m.nameOwners(ctx, o)
	}
	return m, m.chmod(o.Chmod)
}

func (m *Manifest) nameOwners(ctx context.Context, o *Options) {
	m.Users, m.Groups = map[int]string{}, map[int]string{}
	for _, e := range m.Entries {
		if _, named := m.Users[e.UID]; o.Owner && !named {
			m.Users[e.UID] = o.Owners.UserName(ctx, e.UID)
		}
		if _, named := m.Groups[e.GID]; o.Group && !named {
			m.Groups[e.GID] = o.Owners.GroupName(ctx, e.GID)
		}
	}
}

func (m *Manifest) chmod(modes string) error {
	for text := range strings.FieldsFuncSeq(modes, func(r rune) bool { return r == ',' }) {
		text, dirsOnly := strings.CutPrefix(text, "D")
		text, filesOnly := strings.CutPrefix(text, "F")
		mode, err := safefile.ParseMode(text)
		if err != nil {
			return fmt.Errorf("--chmod: %w", err)
		}
		for _, e := range m.Entries {
			if e.Kind == Dir && !filesOnly || e.Kind == File && !dirsOnly {
				e.Perm = mode.Apply(e.Perm, e.Kind == Dir)
			}
		}
	}
	return nil
}
