package pip

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// requirement is a name with limits on its version. Paths, URLs, extras and markers are left to pip.
type requirement struct{ name, limits string }

var (
	plainRequirement = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)\s*\(?\s*([<>=!~][<>=!~\w.*+,\s]*)?\)?\s*$`)
	})
	pythonMarker = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*python_version\s*([<>=!]+)\s*["']([\d.]+)["']\s*$`)
	})
)

func parseRequirement(text string) (requirement, bool) {
	match := plainRequirement().FindStringSubmatch(text)
	if match == nil || slices.Contains([]string{".whl", ".gz", ".zip", ".tgz", ".bz2"}, filepath.Ext(match[1])) {
		return requirement{}, false
	}
	return requirement{canonical(match[1]), strings.Join(strings.Fields(match[2]), "")}, true
}

func canonical(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("-_.", r) }), "-")
}

// joinLimits mends "a>1,<2" and "a[b,c]", which a list parameter has cut at their commas.
func joinLimits(pieces []string) (names []string) {
	for _, piece := range pieces {
		piece = strings.TrimSpace(piece)
		last := len(names) - 1
		if last >= 0 && (strings.IndexAny(piece, "<>=!~") == 0 || strings.Count(names[last], "[") > strings.Count(names[last], "]")) {
			names[last] += "," + piece
		} else if piece != "" {
			names = append(names, piece)
		}
	}
	return names
}

// allows reports whether version is surely within limits. It is false for what only pip can order, such as pre-releases.
func allows(limits, version string) bool {
	for limit := range strings.SplitSeq(limits, ",") {
		bound := strings.TrimLeft(limit, "<>=!~")
		relation := limit[:len(limit)-len(bound)]
		if limit == "" || relation == "==" && bound == version {
			continue
		}
		bound, wild := strings.CutSuffix(bound, ".*")
		have, ok := release(version)
		want, known := release(bound)
		if !ok || !known {
			return false
		}
		digits := len(want)
		for len(have) < len(want) {
			have = append(have, 0)
		}
		if wild {
			have = have[:digits]
		}
		order := slices.Compare(have, append(want, make([]int, len(have)-digits)...))
		if !map[string]bool{
			"==": order == 0, "!=": order != 0, "<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0,
			"~=": order >= 0 && slices.Equal(have[:digits-1], want[:digits-1]),
		}[relation] {
			return false
		}
	}
	return true
}

func release(version string) (numbers []int, ok bool) {
	for part := range strings.SplitSeq(version, ".") {
		n, err := strconv.Atoi(part)
		if err != nil {
			return nil, false
		}
		numbers = append(numbers, n)
	}
	return numbers, true
}

// site is what a virtual environment has installed.
type site struct {
	dir, python string
	// folders holds each package's .dist-info, by its canonical name.
	folders map[string]string
	visited map[string]bool
}

// readSite returns nil unless the environment's folders alone say what it has.
func readSite(venv string) *site {
	dirs, _ := filepath.Glob(filepath.Join(venv, "lib", "python3*", "site-packages"))
	settings, _ := os.ReadFile(filepath.Join(venv, "pyvenv.cfg"))
	if len(dirs) != 1 || !strings.Contains(string(settings), "include-system-site-packages = false") {
		return nil
	}
	s := &site{dir: dirs[0], python: strings.TrimPrefix(filepath.Base(filepath.Dir(dirs[0])), "python"), folders: map[string]string{}, visited: map[string]bool{}}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil
	}
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), "-")
		if kind := filepath.Ext(entry.Name()); strings.HasPrefix(kind, ".egg") || kind == ".dist-info" && s.folders[canonical(name)] != "" {
			return nil
		} else if kind == ".dist-info" {
			s.folders[canonical(name)] = entry.Name()
		}
	}
	return s
}

// satisfies reports whether a requirement is surely met, with all that it depends on.
func (s *site) satisfies(r requirement) bool {
	_, version, installed := strings.Cut(strings.TrimSuffix(s.folders[r.name], ".dist-info"), "-")
	if !installed || !allows(r.limits, version) {
		return false
	} else if s.visited[r.name] {
		return true
	}
	s.visited[r.name] = true
	metadata, err := os.ReadFile(filepath.Join(s.dir, s.folders[r.name], "METADATA"))
	for line := range strings.Lines(string(metadata)) {
		text, isDependency := strings.CutPrefix(strings.TrimSpace(line), "Requires-Dist: ")
		if text, marker, _ := strings.Cut(text, ";"); isDependency && !s.rulesOut(marker) {
			if dependency, ok := parseRequirement(text); !ok || !s.satisfies(dependency) {
				return false
			}
		}
	}
	return err == nil
}

// rulesOut reports whether a dependency's marker is surely false here.
func (s *site) rulesOut(marker string) bool {
	if match := pythonMarker().FindStringSubmatch(marker); match != nil {
		_, known := release(s.python)
		return known && !allows(match[1]+match[2], s.python)
	}
	terms := strings.Split(marker, " and ")
	return strings.HasPrefix(strings.TrimSpace(terms[len(terms)-1]), "extra ==")
}
