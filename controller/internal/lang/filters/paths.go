package filters

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/py/pyglob"
	"github.com/drover-project/drover/internal/sys/safefile"
)

func pathFilters() filterTable {
	return filterTable{
		"basename":       keepsMark(onString(plain(baseName))),
		"dirname":        keepsMark(onString(plain(dirName))),
		"splitext":       keepsMark(onString(plain(splitExtension))),
		"normpath":       onString(plain(normalPath)),
		"realpath":       onString(realPath),
		"expanduser":     keepsMark(onString(plain(source.ExpandUser))),
		"expandvars":     keepsMark(onString(expandVars)),
		"relpath":        onString(relativePath),
		"path_join":      seesMarks(strict(joinPath)),
		"commonpath":     strict(commonPath),
		"fileglob":       onString(fileGlob),
		"win_splitdrive": keepsMark(onString(plain(func(p string) value.Tuple { return value.Tuple{drive(p), p[len(drive(p)):]} }))),
		"win_basename":   keepsMark(onString(plain(windowsBaseName))),
		"win_dirname":    keepsMark(onString(plain(windowsDirName))),
	}
}

func baseName(p string) string { return p[strings.LastIndexByte(p, '/')+1:] }

func dirName(p string) string {
	head := p[:strings.LastIndexByte(p, '/')+1]
	return cmp.Or(strings.TrimRight(head, "/"), head)
}

func splitExtension(p string) value.Tuple {
	extension := path.Ext(strings.TrimLeft(baseName(p), "."))
	return value.Tuple{strings.TrimSuffix(p, extension), extension}
}

// normalPath keeps exactly two leading slashes, as POSIX says.
func normalPath(p string) string {
	if strings.HasPrefix(p, "//") && !strings.HasPrefix(p, "///") {
		return "/" + path.Clean(p)
	}
	return path.Clean(p)
}

func realPath(c *jinja.Call, p string) (Value, error) {
	resolved, err := safefile.RealPath(p)
	return resolved, cmp.Or(err, c.Unpack())
}

var variableForm = lazyRegexp(`\$(?:\w+|\{[^}]*\})`)

func expandVars(c *jinja.Call, p string) (Value, error) {
	if err := cmp.Or(c.Unpack(), c.Renderer.NeedTurn()); err != nil {
		return nil, err
	}
	return expandVariables(p), nil
}

// expandVariables differs from os.ExpandEnv: it leaves a variable that is not set as it is.
func expandVariables(p string) string {
	return variableForm().ReplaceAllStringFunc(p, func(reference string) string {
		name := strings.Trim(reference, "${}")
		if text, ok := os.LookupEnv(name); ok {
			return text
		}
		_ = withheld.Variable(name) // A job stops by itself, before its next task.
		return reference
	})
}

func relativePath(c *jinja.Call, p string) (Value, error) {
	start := "."
	if err := c.Unpack("start?", &start); err != nil {
		return nil, err
	}
	if p == "" {
		return nil, errors.New("the path is empty")
	}
	from, errFrom := filepath.Abs(start)
	to, errTo := filepath.Abs(p)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return nil, err
	}
	return filepath.Rel(from, to)
}

func pathList(in Value) ([]string, error) {
	items, ok := value.Sequence(in)
	if !ok {
		return nil, mustBe("its input", "a list of paths", in)
	}
	if len(items) == 0 {
		return nil, errors.New("the list of paths is empty")
	}
	return mapItems(items, func(item Value) (string, error) {
		if p, ok := item.(string); ok {
			return p, nil
		}
		return "", mustBe("each path", "a string", item)
	})
}

func joinPath(c *jinja.Call, in Value) (Value, error) {
	if _, ok := value.Unmarked(in).(string); ok {
		return in, c.Unpack()
	}
	if items, _ := value.Sequence(in); slices.ContainsFunc(items, jinja.IsMarked) {
		return nil, errMarked("a path")
	}
	parts, err := pathList(in)
	var joined strings.Builder
	for _, part := range parts {
		if path.IsAbs(part) {
			joined.Reset()
		} else if joined.Len() > 0 && !strings.HasSuffix(joined.String(), "/") {
			joined.WriteByte('/')
		}
		joined.WriteString(part)
	}
	return joined.String(), cmp.Or(err, c.Unpack())
}

func commonPath(c *jinja.Call, in Value) (Value, error) {
	paths, err := pathList(in)
	if err = cmp.Or(err, c.Unpack()); err != nil {
		return nil, err
	}
	names := func(p string) []string {
		return slices.DeleteFunc(strings.Split(p, "/"), func(name string) bool { return name == "" || name == "." })
	}
	common := names(paths[0])
	for _, p := range paths[1:] {
		if path.IsAbs(p) != path.IsAbs(paths[0]) {
			return nil, errors.New("it can't mix absolute and relative paths")
		}
		shared := 0
		for other := names(p); shared < min(len(common), len(other)) && common[shared] == other[shared]; {
			shared++
		}
		common = common[:shared]
	}
	if path.IsAbs(paths[0]) {
		return "/" + strings.Join(common, "/"), nil
	}
	return strings.Join(common, "/"), nil
}

func fileGlob(c *jinja.Call, pattern string) (Value, error) {
	c.SeesFiles()
	return value.ListOf(slices.DeleteFunc(pyglob.Glob(pattern), func(p string) bool { return !IsFile(p) })), c.Unpack()
}

// drive returns the "C:" or the \\server\share that starts a Windows path.
func drive(p string) string {
	uniform := strings.ReplaceAll(p, "/", `\`)
	if !strings.HasPrefix(uniform, `\\`) {
		if len(p) > 1 && p[1] == ':' {
			return p[:2]
		}
		return ""
	}
	names := 2
	if strings.HasPrefix(strings.ToUpper(uniform), `\\?\UNC\`) {
		names = 4
	}
	if parts := strings.SplitN(uniform[2:], `\`, names+1); len(parts) > names {
		return p[:len(p)-len(parts[names])-1]
	}
	return p
}

func windowsBaseName(p string) string {
	p = p[len(drive(p)):]
	return p[strings.LastIndexAny(p, `\/`)+1:]
}

func windowsDirName(p string) string {
	head := p[len(drive(p)) : len(p)-len(windowsBaseName(p))]
	return drive(p) + cmp.Or(strings.TrimRight(head, `\/`), head[:min(1, len(head))])
}
