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
	below                string
}

// outcomeless are the options of tar and unzip that ask for what is done anyway, or only for chatter.
const outcomeless = " --wildcards --wildcards-match-slash --show-stored-names --show-transformed-names --overwrite " +
	"--keep-directory-symlink --verbose -v -q -qq -o -z --gzip --gunzip --bzip2 -J --xz --zstd --no-selinux --no-xattrs --no-acls "

// stripOption is often written short, as tar allows.
const stripOption = "--strip-components"

// Parse adds the command-line options of tar or unzip, and refuses by name any that it can't honour.
func (o *Options) Parse(words []string, format Format) error {
	root := os.Geteuid() == 0
	o.sameOwner, o.samePerms = root && format != Zip, root || format == Zip
	words = slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "" })
	for i := 0; i < len(words); i++ {
		name, argument, hasArgument := strings.Cut(words[i], "=")
		valued := len(name) >= len("--str") && strings.HasPrefix(stripOption, name) ||
			slices.Contains([]string{"--transform", "--xform", "--exclude", "--add-file"}, name)
		if valued && !hasArgument {
			if i++; i == len(words) {
				return fmt.Errorf("extra_opts: %s needs a value", name)
			}
			argument = words[i]
		}
		if err := o.set(name, argument, valued, format); err != nil {
			return fmt.Errorf("extra_opts: %w", err)
		}
	}
	return nil
}

func (o *Options) set(name, argument string, valued bool, format Format) (err error) {
	switch {
	case name == "--transform" || name == "--xform":
		renames, err := parseRenames(argument)
		o.renames = append(o.renames, renames...)
		return err
	case name == "--exclude":
		o.Exclude = append(o.Exclude, argument)
	case name == "--add-file":
		o.Include = append(o.Include, argument)
	case valued:
		if o.strip, err = strconv.Atoi(argument); err != nil || o.strip < 0 {
			return fmt.Errorf("%s needs a number, not %q", name, argument)
		}
	case name == "--one-top-level" && argument != "":
		o.below = path.Clean(argument)
	case name == "--no-same-owner" || name == "-o" && format != Zip:
		o.sameOwner = false
	case name == "--same-owner":
		o.sameOwner = true
	case name == "--no-same-permissions":
		o.samePerms = false
	case name == "--same-permissions" || name == "--preserve-permissions" || name == "-p" && format != Zip:
		o.samePerms = true
	case name == "--keep-newer-files":
		o.KeepNewer = true
	case name == "--skip-old-files" || name == "-n" && format == Zip:
		o.keepOld = true
	case name == "-j":
		o.flatten = format == Zip // To tar it means bzip2.
	case !strings.HasPrefix(name, "-") && argument == "":
		o.Include = append(o.Include, name)
	case !strings.Contains(outcomeless, " "+name+" "):
		return fmt.Errorf("%s is not supported, since archives are unpacked without tar or unzip; remove it, or run that with the command module", name)
	}
	return nil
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

// excludes follows tar, whose patterns may start at any level of the name, and unzip, whose may not.
func (o *Options) excludes(name string, format Format) bool {
	for more := len(o.Exclude) > 0; more; more = more && format != Zip {
		if slices.ContainsFunc(o.Exclude, func(pattern string) bool { return matches(pattern, name) }) {
			return true
		}
		_, name, more = strings.Cut(name, "/")
	}
	return false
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
			return nil, errors.New("--transform needs expressions of the form s/old/new/")
		}
		pattern, rest, _ := cutUnescaped(script[2:], script[1])
		with, rest, closed := cutUnescaped(rest, script[1])
		var flags string
		if flags, script, _ = strings.Cut(rest, ";"); !closed || strings.Trim(flags, "gixS") != "" {
			return nil, errors.New("--transform needs expressions of the form s/old/new/, with no flags but g, i, x and S")
		}
		if !strings.Contains(flags, "x") {
			pattern = extended(pattern)
		}
		if strings.Contains(flags, "i") {
			pattern = "(?i)" + pattern
		}
		compiled, err := regexp.Compile(pattern)
		if err != nil {
			return nil, fmt.Errorf("--transform: %w", err)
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
