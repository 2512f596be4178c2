package archive

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/py/pyglob"
)

// Options say which members are unpacked, under what names, and how.
type Options struct {
	Include, Exclude []string
	KeepNewer        bool

	strip                int
	renames              []rename
	flatten, keepOld     bool
	sameOwner, samePerms bool
	numericOwner         bool
	keepDirs             bool // Directories that exist keep their owner and mode.
	touch                bool // Files have the time of unpacking.
	verbose              bool
	below                string
	// anchored is nil for tar's default: a member's name matches from the start, and an exclusion at any level.
	anchored *bool
}

// ErrUnsupported is wrapped by the error for an option or a format that only tar or unzip itself can honour.
var ErrUnsupported = errors.New("needs tar or unzip")

// outcomeless are the options that ask for what is done anyway, only for chatter, or only for making an archive.
var outcomeless = strings.Fields(`--wildcards --wildcards-match-slash --show-stored-names --show-transformed-names
	--overwrite --overwrite-dir --unlink-first --keep-directory-symlink --delay-directory-restore -q -qq -o
	-z --gzip --gunzip --ungzip --bzip2 -J --xz --zstd --no-selinux --no-xattrs --no-acls --sparse
	--owner --group --mode --warning --checkpoint --totals --ignore-failed-read`)

// valued are the options whose value may be the next word.
var valued = strings.Fields(stripOption + " --transform --xform --exclude --add-file --owner --group --mode --warning")

// stripOption is often written short, as tar allows.
const stripOption = "--strip-components"

// CheckOptions returns the error of Parse if that has one for a tar file and for a zip file alike.
func CheckOptions(words []string) error {
	if new(Options).Parse(words, Zip) == nil {
		return nil
	}
	return new(Options).Parse(words, Tar)
}

// Parse adds the command-line options of tar or unzip, and refuses by name any that it can't honour.
func (o *Options) Parse(words []string, format Format) error {
	root := os.Geteuid() == 0
	o.sameOwner, o.samePerms = root && format != Zip, root || format == Zip
	words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "" })
	for i := 0; i < len(words); i++ {
		if !strings.HasPrefix(words[i], "-") {
			o.Include = append(o.Include, words[i])
			continue
		}
		name, argument, hasArgument := strings.Cut(words[i], "=")
		if len(name) >= len("--str") && strings.HasPrefix(stripOption, name) {
			name = stripOption
		}
		if slices.Contains(valued, name) && !hasArgument {
			i++
			if i == len(words) {
				return fmt.Errorf("extra_opts: %s needs a value", name)
			}
			argument = words[i]
		}
		if err := o.set(name, argument, format); err != nil {
			return fmt.Errorf("extra_opts: %w", err)
		}
	}
	return nil
}

func (o *Options) set(name, argument string, format Format) (err error) {
	switch {
	case name == "--transform" || name == "--xform":
		renames, err := parseRenames(argument)
		if err != nil {
			return fmt.Errorf("%s %w: %w", name, ErrUnsupported, err)
		}
		o.renames = append(o.renames, renames...)
	case name == "--exclude":
		o.Exclude = append(o.Exclude, argument)
	case name == "--add-file":
		o.Include = append(o.Include, argument)
	case name == stripOption:
		if o.strip, err = strconv.Atoi(argument); err != nil || o.strip < 0 {
			return fmt.Errorf("%s needs a number, not %q", name, argument)
		}
	case name == "--one-top-level" && argument != "":
		o.below = path.Clean(argument)
	case !o.toggle(name, format == Zip) && !slices.Contains(outcomeless, name):
		return fmt.Errorf("%s %w", name, ErrUnsupported)
	}
	return nil
}

// toggle sets an option that has no value, and reports whether it knows it.
func (o *Options) toggle(name string, zip bool) bool {
	switch {
	case name == "--no-same-owner" || name == "-o" && !zip:
		o.sameOwner = false
	case name == "--same-owner":
		o.sameOwner = true
	case name == "--numeric-owner":
		o.numericOwner = true
	case name == "--no-same-permissions":
		o.samePerms = false
	case name == "--same-permissions" || name == "--preserve-permissions" || name == "-p" && !zip:
		o.samePerms = true
	case name == "--keep-newer-files":
		o.KeepNewer = true
	case name == "--skip-old-files" || name == "-n" && zip:
		o.keepOld = true
	case name == "--no-overwrite-dir":
		o.keepDirs = true
	case name == "--touch" || name == "-m" && !zip:
		o.touch = true
	case name == "--anchored" || name == "--no-anchored":
		o.anchored = new(name == "--anchored")
	case name == "--verbose" || name == "-v" && !zip:
		o.verbose = true
	case name == "-j":
		o.flatten = zip // To tar it means bzip2.
	default:
		return false
	}
	return true
}

// matches reports whether pattern matches name or a directory above it.
func matches(pattern, name string) bool {
	pattern = strings.TrimRight(pattern, "/")
	for name = strings.TrimRight(name, "/"); ; name = name[:strings.LastIndexByte(name, '/')] {
		if pattern == name || pyglob.Match(pattern, name) {
			return true
		}
		if !strings.Contains(name, "/") {
			return false
		}
	}
}

// matchesAtAnyLevel is matches for a pattern that may start after any slash of name.
func matchesAtAnyLevel(pattern, name string) bool {
	for more := true; more; _, name, more = strings.Cut(name, "/") {
		if matches(pattern, name) {
			return true
		}
	}
	return false
}

func (o *Options) includes(pattern, name string) bool {
	if o.anchored != nil && !*o.anchored {
		return matchesAtAnyLevel(pattern, name)
	}
	return matches(pattern, name)
}

// excludes follows tar, whose patterns may start at any level of the name, and unzip, whose may not.
func (o *Options) excludes(name string, format Format) bool {
	match := matchesAtAnyLevel
	if format == Zip || o.anchored != nil && *o.anchored {
		match = matches
	}
	return slices.ContainsFunc(o.Exclude, func(pattern string) bool { return match(pattern, name) })
}

// rename returns the name that a member is unpacked under, or "" if nothing is left of it.
func (o *Options) rename(name string) string {
	isDir := strings.HasSuffix(name, "/")
	name = strings.Trim(name, "/")
	for _, r := range o.renames {
		name = r.apply(name)
	}
	for range o.strip {
		_, name, _ = strings.Cut(strings.TrimLeft(name, "/"), "/")
	}
	switch {
	case name == "" || o.flatten && isDir:
		return ""
	case o.flatten:
		return path.Base(name)
	case o.below != "" && !strings.HasPrefix(path.Clean(name)+"/", o.below+"/"):
		name = o.below + "/" + name
	}
	if isDir {
		name += "/"
	}
	return name
}

// rename is one s/old/new/ of --transform.
type rename struct {
	pattern *regexp.Regexp
	with    string
	all     bool
}

func (r rename) apply(name string) string {
	if r.all {
		return r.pattern.ReplaceAllString(name, r.with)
	}
	match := r.pattern.FindStringSubmatchIndex(name)
	if match == nil {
		return name
	}
	return string(r.pattern.ExpandString([]byte(name[:match[0]]), r.with, name, match)) + name[match[1]:]
}

func parseRenames(script string) (renames []rename, _ error) {
	for script != "" {
		if len(script) < 4 || script[0] != 's' {
			return nil, errors.New("it is not of the form s/old/new/")
		}
		pattern, rest, _ := cutUnescaped(script[2:], script[1])
		with, rest, closed := cutUnescaped(rest, script[1])
		var flags string
		if flags, script, _ = strings.Cut(rest, ";"); !closed || strings.Trim(flags, "gixS") != "" {
			return nil, errors.New("it is not of the form s/old/new/, with no flags but g, i, x and S")
		}
		if !strings.Contains(flags, "x") {
			pattern = extended(pattern)
		}
		if strings.Contains(flags, "i") {
			pattern = "(?i)" + pattern
		}
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		compiled.Longest()
		swaps := []string{`\\`, `\`, `\&`, "&", "&", "${0}", "$", "$$"}
		for digit := range strings.SplitSeq("0123456789", "") {
			swaps = append(swaps, `\`+digit, "${"+digit+"}")
		}
		renames = append(renames, rename{compiled, strings.NewReplacer(swaps...).Replace(with), strings.Contains(flags, "g")})
	}
	return renames, nil
}

// cutUnescaped cuts text at the first delimiter with no backslash, and drops the backslash of those before it.
func cutUnescaped(text string, delimiter byte) (before, after string, found bool) {
	var head []byte
	for i := 0; i < len(text); i++ {
		if text[i] == delimiter {
			return string(head), text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			if i++; text[i] != delimiter {
				head = append(head, '\\')
			}
		}
		head = append(head, text[i])
	}
	return string(head), "", false
}

// extended turns a basic regular expression, in which these operators take a backslash, into the usual kind.
func extended(basic string) string {
	swaps := []string{`\\`, `\\`}
	for operator := range strings.SplitSeq("(){}+?|", "") {
		swaps = append(swaps, `\`+operator, operator, operator, `\`+operator)
	}
	return strings.NewReplacer(swaps...).Replace(basic)
}
