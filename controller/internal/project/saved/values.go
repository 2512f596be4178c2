package saved

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The most bytes in the value of an input.
const (
	maxText  = 64 << 10
	maxHosts = 1 << 20
)

// Values is the inputs of one launch.
type Values struct {
	// Run is for the job's spec.
	Run []*controllerv1.InputValue
	// Shown has the text of those that are not secret, and Secret the names of the rest.
	Shown  map[string]string
	Secret []string
}

// InputError is what is wrong with the value of one input.
type InputError struct{ Name, Problem string }

func (e InputError) Error() string { return "the input " + e.Name + " " + e.Problem }

// Values checks what a launch gives, and adds the defaults. Its error joins one for each bad input, and has no secret.
func (j *Job) Values(given map[string]string) (Values, error) {
	values := Values{Shown: map[string]string{}}
	faults := j.unknownInputs(given)
	for _, in := range j.Inputs {
		text, have := given[in.Name]
		if !have && in.Default != nil {
			text, have = *in.Default, true
		}
		switch {
		case in.Required && (!have || text == ""):
			faults = append(faults, InputError{in.Name, "is required"})
		case have:
			faults = append(faults, values.add(in, text))
		case in.Type == Hosts:
			values.Run = append(values.Run, &controllerv1.InputValue{Name: in.Name, Group: in.Group})
		}
	}
	return values, errors.Join(faults...)
}

func (j *Job) unknownInputs(given map[string]string) (faults []error) {
	const mostNamed = 10
	var known []string
	for _, in := range j.Inputs {
		known = append(known, in.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, name) && len(faults) < mostNamed {
			name = fmt.Sprintf("%.128s", name)
			faults = append(faults, fmt.Errorf("the job has no input %q; %s", name, suggest(name, "inputs", known)))
		}
	}
	return faults
}

func (v *Values) add(in *Input, text string) error {
	parsed, err := in.parse(text)
	if err != nil {
		return InputError{in.Name, err.Error()}
	}
	encoded, err := json.Marshal(parsed)
	if err != nil {
		return err
	}
	v.Run = append(v.Run, &controllerv1.InputValue{Name: in.Name, Value: encoded, Secret: in.Type == Secret, Group: in.Group})
	switch in.Type {
	case Secret:
		v.Secret = append(v.Secret, in.Name)
	case Boolean:
		v.Shown[in.Name] = string(encoded)
	case Hosts:
		v.Shown[in.Name] = strings.Join(splitHosts(text), ",")
	default:
		v.Shown[in.Name] = text
	}
	return nil
}

// parse gives a value for JSON. Its error follows the input's name.
func (in *Input) parse(text string) (any, error) {
	limit := maxText
	if in.Type == Hosts {
		limit = maxHosts
	}
	if len(text) > limit {
		return nil, fmt.Errorf("is over the limit of %d KiB", limit>>10)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, isControl) {
		return nil, errors.New("must be text in UTF-8, with no control characters but tabs and line breaks")
	}
	switch in.Type {
	case Number:
		return in.parseNumber(strings.TrimSpace(text))
	case Boolean:
		truth, ok := ParseBoolean(text)
		if !ok {
			return nil, fmt.Errorf("must be true or false, not %.80q", text)
		}
		return truth, nil
	case Choice:
		if !slices.Contains(in.Choices, text) {
			return nil, fmt.Errorf("must be one of %s, not %.80q", strings.Join(in.Choices, ", "), text)
		}
		return text, nil
	case Hosts:
		hosts := splitHosts(text)
		if len(hosts) == 0 {
			return nil, fmt.Errorf("must name hosts of the group %s, with commas between them", in.Group)
		}
		return hosts, nil
	}
	if in.pattern != nil && !in.pattern.MatchString(text) {
		return nil, fmt.Errorf("must match the pattern %s", in.Pattern)
	}
	if in.Type == Secret && !canBeMasked(text) {
		return nil, errors.New("is too short or too common a word to be hidden in the job's output; give a longer secret")
	}
	return text, nil
}

// splitHosts has each host once, so that a loop over the variable does nothing twice.
func splitHosts(text string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(SplitList(text), func(host string) bool {
		repeated := seen[host]
		seen[host] = true
		return repeated
	})
}

func isControl(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }

func canBeMasked(text string) bool {
	var set secret.Set
	set.Add(text)
	return !set.Empty()
}

var numberPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^-?(0|[1-9]\d{0,14})(\.\d{1,15})?$`) // So that a float64 holds a whole number exactly.
})

func parseNumber(text string) (float64, bool) {
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil && numberPattern().MatchString(text)
}

func (in *Input) parseNumber(text string) (any, error) {
	number, ok := parseNumber(text)
	switch {
	case !ok:
		return nil, fmt.Errorf("must be a number such as 3 or 0.5, with at most 15 digits and no leading 0, not %.80q", text)
	case in.Min != nil && number < *in.Min:
		return nil, fmt.Errorf("must be at least %s, not %s", FormatNumber(*in.Min), text)
	case in.Max != nil && number > *in.Max:
		return nil, fmt.Errorf("must be at most %s, not %s", FormatNumber(*in.Max), text)
	}
	return json.Number(text), nil
}

// FormatNumber writes a bound as an input would be given, with no exponent.
func FormatNumber(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

// ParseBoolean reads the value of a boolean input.
func ParseBoolean(text string) (truth, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}
