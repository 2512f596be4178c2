package web

import (
	"net/url"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/project/saved"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// maxHostBoxes keeps a form within maxBody. The hosts of a larger group are typed.
const maxHostBoxes = 2000

// A field is named KIND.INPUT, so that a form is read as it was shown, even if drover.yml has changed since.
const (
	// plainField is given as it is, so that an emptied field does not fall back on its default unseen.
	plainField = "input"
	// optionalField and secretField are not given when they are empty.
	optionalField = "optional"
	secretField   = "secret"
)

// formField is an input in a form.
type formField struct {
	*controllerv1.Input
	// Control is "text", "lines", "secret", "select", "radio" or "checkbox".
	Control       string
	Key, Value    string
	Hint, Problem string
	Options       []option
}

type option struct {
	Value, Label string
	Chosen       bool
}

// readInputs keeps the secrets apart, since only the rest may be shown again.
func readInputs(form url.Values) (shown, secrets map[string]string) {
	shown = map[string]string{}
	secrets = map[string]string{}
	for key, values := range form {
		kind, name, _ := strings.Cut(key, ".")
		value := strings.Join(slices.DeleteFunc(slices.Clone(values), isEmpty), ",")
		value = strings.ReplaceAll(value, "\r\n", "\n") // A browser sends each line break so.
		switch {
		case kind == secretField && value != "":
			secrets[name] = value
		case kind == plainField, kind == optionalField && value != "":
			shown[name] = value
		}
	}
	return shown, secrets
}

func isEmpty(text string) bool { return text == "" }

// newField shows an input with its value among those given, or else its default.
func newField(in *controllerv1.Input, given map[string]string) formField {
	value, isGiven := given[in.GetName()]
	if !isGiven {
		value = in.GetDefault()
	}
	f := formField{Input: in, Control: "text", Key: plainField + "." + in.GetName(), Value: value}
	if f.IsOptional() {
		f.Key = optionalField + "." + in.GetName()
	}
	if pattern := in.GetPattern(); pattern != "" {
		f.Hint = "Must match " + pattern
	}
	switch in.GetType() {
	case controllerv1.InputType_INPUT_TYPE_SECRET:
		f.Control = "secret"
		f.Key = secretField + "." + in.GetName()
		f.Value = ""
	case controllerv1.InputType_INPUT_TYPE_NUMBER:
		f.Hint = numberHint(in)
	case controllerv1.InputType_INPUT_TYPE_BOOLEAN:
		f.offerBoolean()
	case controllerv1.InputType_INPUT_TYPE_CHOICE:
		f.offerChoices()
	case controllerv1.InputType_INPUT_TYPE_HOSTS:
		f.offerHosts()
	default:
		if strings.ContainsAny(value, "\r\n") {
			f.Control = "lines"
		}
	}
	return f
}

// IsOptional says that the input may be left with no value at all.
func (f *formField) IsOptional() bool { return !f.GetRequired() && f.Default == nil }

func numberHint(in *controllerv1.Input) string {
	least := saved.FormatNumber(in.GetMin())
	most := saved.FormatNumber(in.GetMax())
	switch {
	case in.Min != nil && in.Max != nil:
		return "A number from " + least + " to " + most
	case in.Min != nil:
		return "A number, at least " + least
	case in.Max != nil:
		return "A number, at most " + most
	}
	return "A number"
}

// offerBoolean has no checkbox, which would answer a required input for whoever overlooks it.
func (f *formField) offerBoolean() {
	f.Control = "radio"
	truth, _ := saved.ParseBoolean(f.Value)
	f.Options = []option{{"true", "Yes", truth}, {"false", "No", f.Value != "" && !truth}}
	if f.IsOptional() {
		f.Options = append(f.Options, option{"", "Not set", f.Value == ""})
	}
}

func (f *formField) offerChoices() {
	f.Control = "select"
	if f.IsOptional() {
		f.Options = []option{{"", "Not set", false}}
	} else if f.Default == nil || f.Value == "" {
		f.Options = []option{{"", "Choose…", false}}
	}
	f.offer(f.GetChoices(), []string{f.Value})
}

func (f *formField) offerHosts() {
	f.Hint = "Hosts of the group " + f.GetGroup()
	if choices := f.GetChoices(); len(choices) == 0 || len(choices) > maxHostBoxes {
		f.Hint += ", with commas between them"
	} else {
		f.Control = "checkbox"
		f.offer(choices, saved.SplitList(f.Value))
	}
	if f.IsOptional() {
		f.Hint += ". With none, the job runs on all of them"
	}
}

// offer keeps a picked value that is no longer a choice, so that it is refused and not silently dropped or replaced.
func (f *formField) offer(choices, picked []string) {
	left := map[string]bool{}
	for _, value := range picked {
		left[value] = value != ""
	}
	for _, choice := range choices {
		f.Options = append(f.Options, option{choice, choice, left[choice]})
		delete(left, choice)
	}
	for _, value := range picked {
		if left[value] {
			f.Options = append(f.Options, option{value, value + " (no longer offered)", true})
		}
	}
}
