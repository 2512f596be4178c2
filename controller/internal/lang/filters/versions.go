package filters

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func versionTests() testTable {
	return testTable{"version": {Func: compareVersions}, "version_compare": {Func: compareVersions}}
}

// A version is read into a tuple of numbers and words that sorts as the version does.
type versionReader func(text string) (key value.Tuple, ok bool)

func compareVersions(c *jinja.Call, in Value) (bool, error) {
	var other, strict Value
	var scheme string
	operator := "eq"
	if err := c.Unpack("version", &other, "operator?", &operator, "strict?", &strict, "version_type?", &scheme); err != nil {
		return false, err
	}
	switch {
	case strict != nil && scheme != "":
		return false, errors.New("it takes strict or version_type, but not both")
	case !value.Truth(in):
		return false, errors.New("the version value cannot be empty")
	case !value.Truth(other):
		return false, errors.New("the version to compare against cannot be empty")
	case value.Truth(strict):
		scheme = "strict"
	}
	read, err := versionScheme(cmp.Or(scheme, "loose"))
	if err != nil {
		return false, err
	}
	keys, err := mapItems([]Value{in, other}, func(version Value) (value.Tuple, error) {
		if key, ok := read(value.Str(version)); ok {
			return key, nil
		}
		return nil, fmt.Errorf("%.60q is not a valid %s version", value.Str(version), scheme)
	})
	if err != nil {
		return false, err
	}
	order, err := jinja.Compare(keys[0], keys[1])
	if err != nil {
		return false, fmt.Errorf("the versions %.60q and %.60q can't be compared, as one has a word where the other has a number",
			value.Str(in), value.Str(other))
	}
	result, ok := satisfies(order, operator)
	if !ok {
		return false, oneOf("operator", operator, "<", "<=", "==", "!=", ">=", ">", "lt", "le", "eq", "ne", "ge", "gt")
	}
	return result, nil
}

func versionScheme(name string) (versionReader, error) {
	switch name {
	case "strict":
		return strictVersion, nil
	case "semver", "semantic":
		return semanticVersion, nil
	case "pep440":
		return pythonVersion, nil
	}
	return looseVersion, oneOf("version_type", name, "loose", "strict", "semver", "semantic", "pep440")
}

// versionPart is a number if text is all digits, or none; else it is the text.
func versionPart(text string) Value {
	if strings.Trim(text, "0123456789") == "" {
		if n, ok := parseInt(cmp.Or(text, "0"), 10); ok {
			return n
		}
	}
	return text
}

// looseVersion splits at dots, and between digits, small letters and all else.
func looseVersion(text string) (key value.Tuple, ok bool) {
	class := func(b byte) byte {
		switch {
		case '0' <= b && b <= '9':
			return '0'
		case 'a' <= b && b <= 'z':
			return 'a'
		}
		return '-'
	}
	for part := range strings.SplitSeq(text, ".") {
		for start, i := 0, 1; i <= len(part); i++ {
			if i == len(part) || class(part[i]) != class(part[start]) {
				key, start = append(key, versionPart(part[start:i])), i
			}
		}
	}
	return key, true
}

var (
	strictForm   = lazyRegexp(`^(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?\n?$`)
	semanticForm = lazyRegexp(`^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)` +
		`(?:-([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?(?:\+[\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*)?\n?$`)
	// The forms that PEP 440 lets a reader accept.
	pythonForm = lazyRegexp(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)` +
		`(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?` +
		`(-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d*))?([-_.]?dev[-_.]?(\d*))?(?:\+([a-z\d]+(?:[-_.][a-z\d]+)*))?$`)
)

func strictVersion(text string) (value.Tuple, bool) {
	m := strictForm().FindStringSubmatch(text)
	if m == nil {
		return nil, false
	}
	// A release comes after its "a" and "b" versions.
	return value.Tuple{versionPart(m[1]), versionPart(m[2]), versionPart(m[3]), cmp.Or(m[4], "final"), versionPart(m[5])}, true
}

func semanticVersion(text string) (value.Tuple, bool) {
	m := semanticForm().FindStringSubmatch(text)
	if m == nil {
		return nil, false
	}
	key := value.Tuple{versionPart(m[1]), versionPart(m[2]), versionPart(m[3]), m[4] == ""}
	for label := range strings.SplitSeq(m[4], ".") {
		part := versionPart(label)
		if !is[string](part) && len(label) > 1 && label[0] == '0' {
			return nil, false
		}
		key = append(key, is[string](part), part) // Numbers come before words.
	}
	return key, true
}

func pythonVersion(text string) (value.Tuple, bool) {
	m := pythonForm().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil {
		return nil, false
	}
	var release, local value.Tuple
	for digits := range strings.SplitSeq(m[2], ".") {
		release = append(release, versionPart(digits))
	}
	for len(release) > 0 && release[len(release)-1] == 0 {
		release = release[:len(release)-1]
	}
	isPost, isDev := m[5] != "", m[8] != ""
	// The stages, in order: dev alone, a, b, candidate, final.
	stage := "final"
	switch {
	case m[3] != "":
		stage = min(m[3][:1], "c")
	case isDev && !isPost:
		stage = ""
	}
	for label := range strings.FieldsFuncSeq(m[10], func(r rune) bool { return strings.ContainsRune("-_.", r) }) {
		part := versionPart(label)
		local = append(local, !is[string](part), part) // Words come before numbers.
	}
	return value.Tuple{versionPart(m[1]), release, stage, versionPart(m[4]),
		isPost, versionPart(m[6] + m[7]), !isDev, versionPart(m[9]), local}, true
}
