package filetree

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/wire"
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
	DryRun, WholeFile                bool

	Devices, Specials, HardLinks, Sparse         bool
	SafeLinks, CopyUnsafeLinks, CopyDirLinks     bool
	PruneEmptyDirs, OneFilesystem, OmitLinkTimes bool

	InPlace, ACLs, Attributes, Relative bool

	Backup    bool
	BackupDir string
	Suffix    *string // Of backups.

	// Names, if FromList, are all that is sent, with a NUL after each.
	FromList bool
	Names    []byte
	// AskedRecursive says that Recursive is not just part of -a, which doesn't count with FromList.
	AskedRecursive bool `json:"-"`
	// ListDir is where the relative name of a file of rules or names starts.
	ListDir string `json:"-"`

	BytesPerSecond, MinSize int64
	MaxSize                 *int64
	ModifyWindow            int64 // Seconds by which equal times may differ.

	Chmod                 string   // Comma-separated modes, each perhaps after D or F.
	ChownUser, ChownGroup string   // From --chown.
	LinkDest              []string // Directories whose equal files are hard-linked, not sent.
	Rules                 []string // Filter rules, in order.

	// Copying is for drover cp. What has arrived of a large file outlasts a failure, and Parts says where to go on.
	Copying bool   `json:",omitempty"`
	Parts   []Part `json:",omitempty"`

	// Deltas has the sender's list offer them. Missing is Entry.Missing, by place in the list of files to send.
	Deltas  bool                `json:",omitempty"`
	Missing map[int]wire.Ranges `json:",omitempty"`

	Owners safefile.Owners `json:"-"`

	readsNoFile, nulSeparated, flattens bool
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
		"dry-run": &o.DryRun, "n": &o.DryRun, "whole-file": &o.WholeFile, "W": &o.WholeFile,
		"del": &o.Delete, "delete-before": &o.Delete, "delete-during": &o.Delete,
		"devices": &o.Devices, "specials": &o.Specials, "hard-links": &o.HardLinks, "H": &o.HardLinks,
		"sparse": &o.Sparse, "S": &o.Sparse, "safe-links": &o.SafeLinks, "copy-unsafe-links": &o.CopyUnsafeLinks,
		"copy-dirlinks": &o.CopyDirLinks, "k": &o.CopyDirLinks, "prune-empty-dirs": &o.PruneEmptyDirs, "m": &o.PruneEmptyDirs,
		"one-file-system": &o.OneFilesystem, "x": &o.OneFilesystem, "omit-link-times": &o.OmitLinkTimes, "J": &o.OmitLinkTimes,
		"inplace": &o.InPlace, "acls": &o.ACLs, "A": &o.ACLs, "xattrs": &o.Attributes, "X": &o.Attributes,
		"relative": &o.Relative, "R": &o.Relative, "backup": &o.Backup, "b": &o.Backup,
	}
}

// These options only tune rsync's transport, its speed or its chatter.
var (
	outcomeless = strings.Fields(`v verbose q quiet z compress h human-readable P progress partial stats motd
		i itemize-changes F delay-updates s protect-args secluded-args i-r inc-recursive y fuzzy
		8 8-bit-output 4 ipv4 6 ipv6 blocking-io preallocate fsync ignore-errors`)
	outcomelessValued = strings.Fields(`--timeout --contimeout --compress-level --zl --compress-choice --zc --skip-compress
		--checksum-choice --cc --block-size -B --info --debug --outbuf --partial-dir --temp-dir -T --rsh -e --port --sockopts`)
)

var valued = strings.Fields(`--exclude --include --filter -f --exclude-from --include-from --chmod --chown
	--link-dest --bwlimit --max-size --min-size --modify-window --files-from --suffix --backup-dir`)

// ErrUnsupported is wrapped by the error for what rsync can do and a mirror can't.
var ErrUnsupported = errors.New("is not supported")

// Words returns the switches and rules as options of rsync.
func (o *Options) Words() (words []string) {
	switches := o.switches()
	said := map[*bool]bool{}
	for _, name := range slices.Sorted(maps.Keys(switches)) {
		if flag := switches[name]; *flag && len(name) > 1 && !said[flag] {
			said[flag] = true
			words = append(words, "--"+name)
		}
	}
	for _, rule := range o.Rules {
		words = append(words, "--filter="+rule)
	}
	return words
}

// CheckOptions is Parse that keeps nothing and reads no file.
func CheckOptions(words []string) error {
	return (&Options{readsNoFile: true}).Parse(words)
}

// Archive sets what rsync's -a stands for.
func (o *Options) Archive() {
	for name := range strings.FieldsSeq("r l p t o g devices specials") {
		*o.switches()[name] = true
	}
}

// Parse adds rsync's command-line options, and refuses by name any that a mirror can't honour.
func (o *Options) Parse(words []string) error {
	for i := 0; i < len(words); i++ {
		name, argument, hasArgument := strings.Cut(words[i], "=")
		if slices.Contains(valued, name) || slices.Contains(outcomelessValued, name) {
			if !hasArgument {
				i++
				if i == len(words) {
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
				return fmt.Errorf("the rsync option %q %w: synchronize runs over Drover's own connection, "+
					"without rsync; remove the option, or run rsync with the command module", words[i], ErrUnsupported)
			}
		}
	}
	_, err := NewFilter(o.Rules)
	return errors.Join(err, o.addImplied())
}

// addImplied sets what some options stand for besides, wherever they are on the command line.
func (o *Options) addImplied() error {
	o.Perms = o.Perms || o.ACLs
	o.OmitDirTimes = o.OmitDirTimes || o.Backup && o.BackupDir == ""
	if o.Backup && (strings.Contains(o.suffix(), "/") || o.suffix()+o.BackupDir == "") {
		return errors.New("the rsync option --suffix takes no slash, and may be empty only with --backup-dir")
	}
	if !o.FromList {
		return nil
	}
	if o.flattens {
		return fmt.Errorf("--files-from with --no-relative %w; synchronize each file in a loop", ErrUnsupported)
	}
	o.Recursive = o.Recursive && o.AskedRecursive
	o.Dirs = true
	o.Relative = true
	return o.cleanNames()
}

// NeedsNewAgent reports whether an option is set that the first release's agent would pass over.
func (o *Options) NeedsNewAgent() bool {
	return o.InPlace || o.ACLs || o.Attributes || o.Relative || o.Backup
}

func (o *Options) toggle(name string) bool {
	name, off := strings.CutPrefix(name, "no-")
	switch flag := o.switches()[name]; {
	case name == "a" || name == "archive":
		o.Archive()
		return !off
	case name == "D":
		o.Devices = !off
		o.Specials = !off
	case name == "0" || name == "from0":
		o.nulSeparated = !off
	case flag != nil:
		*flag = !off
		o.AskedRecursive = o.AskedRecursive || flag == &o.Recursive
		o.flattens = o.flattens || flag == &o.Relative && off
	default:
		return slices.Contains(outcomeless, name)
	}
	return true
}

// parseSize reads a size such as 1.5m or 200KB. A bare number counts in unit.
func parseSize(name, text string, unit float64) (int64, error) {
	digits := strings.TrimRight(strings.ToLower(text), "kmgtib")
	suffix := strings.ToLower(text[len(digits):])
	base := 1024.0
	if len(suffix) == 2 {
		base = 1000
	}
	if suffix != "" {
		unit = math.Pow(base, float64(strings.IndexByte("bkmgt", suffix[0])))
	}
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil || !(number >= 0 && number*unit < math.MaxInt64) {
		return 0, fmt.Errorf("the rsync option %s needs a number such as 500 or 1.5m, not %q", name, text)
	}
	return int64(number * unit), nil
}

func (o *Options) set(name, argument string) (err error) {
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
	case "--link-dest":
		o.LinkDest = append(o.LinkDest, argument)
	case "--bwlimit":
		o.BytesPerSecond, err = parseSize(name, argument, 1024)
	case "--min-size":
		o.MinSize, err = parseSize(name, argument, 1)
	case "--max-size":
		o.MaxSize = new(int64)
		*o.MaxSize, err = parseSize(name, argument, 1)
	case "--modify-window":
		o.ModifyWindow, err = parseSize(name, argument, 1)
	case "--suffix":
		o.Suffix = &argument
	case "--backup-dir":
		o.BackupDir = argument
		o.Backup = true
	case "--files-from":
		o.FromList = true
		o.Names, err = o.readList(name, argument)
	case "--exclude-from", "--include-from":
		var patterns []byte
		patterns, err = o.readList(name, argument)
		for _, line := range listed(patterns) {
			o.Rules = append(o.Rules, rule(line))
		}
	}
	return err
}

func (o *Options) readList(option, file string) ([]byte, error) {
	if file == "-" || strings.HasPrefix(file, ":") {
		return nil, fmt.Errorf("%s=%s %w; name a file on the controller", option, file, ErrUnsupported)
	}
	if o.readsNoFile {
		return nil, nil
	}
	if o.ListDir != "" && !path.IsAbs(file) {
		file = Join(o.ListDir, file)
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", option, err)
	}
	return content, nil
}

// listed returns the lines of a file that are neither empty nor remarks.
func listed(content []byte) (lines []string) {
	for line := range strings.FieldsFuncSeq(string(charset.UTF8(content)), func(r rune) bool { return r == '\r' || r == '\n' }) {
		if line[0] != '#' && line[0] != ';' {
			lines = append(lines, line)
		}
	}
	return lines
}
