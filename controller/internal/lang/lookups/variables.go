package lookups

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/py/pyre"
)

func variables(c *jinja.Call) ([]Value, error) {
	fallback := optionsOf(c, "default").values.Value("default")
	for _, term := range c.Args {
		if _, isText := term.(string); !isText && jinja.Defined(term) == nil {
			//nolint:staticcheck // Playbooks look for these words of Ansible's in msg.
			return nil, fmt.Errorf("Variable name must be 'str' not '%s'", value.TypeName(term))
		}
	}
	return eachTerm(c.Args, func(name string) ([]Value, error) {
		v, ok := c.Renderer.Var(name)
		switch {
		case ok:
		case fallback != nil:
			v = fallback
		default:
			v = c.Undefined("No variable named '%s' was found", name)
		}
		return []Value{v}, nil
	})
}

func variableNames(c *jinja.Call) ([]Value, error) {
	optionsOf(c)
	names := c.Renderer.Names()
	for _, term := range c.Args {
		if _, isText := term.(string); !isText {
			//nolint:staticcheck // Playbooks look for these words of Ansible's in msg.
			return nil, fmt.Errorf("Invalid setting identifier: %w", mustBe("each term", "a pattern", term))
		}
	}
	return eachTerm(c.Args, func(pattern string) (matching []Value, err error) {
		re, err := pyre.Compile(pattern, 0)
		if err != nil {
			//nolint:staticcheck // Playbooks look for these words of Ansible's in msg.
			return nil, fmt.Errorf("Unable to use the pattern: %w", err)
		}
		for i := 0; err == nil && i < len(names); i++ {
			var found bool
			if found, err = re.Contains(names[i]); found {
				matching = append(matching, names[i])
			}
		}
		return matching, err
	})
}

func env(c *jinja.Call) ([]Value, error) {
	fallback, given := optionsOf(c, "default").values.Get("default")
	if !given {
		fallback = ""
	}
	return eachTerm(c.Args, func(term string) ([]Value, error) {
		words := strings.Fields(term)
		if len(words) == 0 {
			return nil, errors.New("the name of the environment variable is empty")
		}
		if text, ok := os.LookupEnv(words[0]); ok {
			return []Value{text}, nil
		}
		if err := withheld.Variable(words[0]); err != nil {
			return nil, err
		}
		if jinja.IsUndefined(jinja.Defined(fallback)) {
			name := words[0]
			if c.Renderer.HoldsSecret(term) {
				name = term // Only the whole of it is masked.
			}
			return []Value{c.Undefined("the environment variable '%s' is not set", name)}, nil
		}
		return []Value{fallback}, nil
	})
}

func (s *Set) inventoryHostnames(terms []Value) ([]Value, error) {
	var patterns []string
	for _, term := range spread(terms) {
		pattern, err := jinja.Text(term)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	if len(patterns) == 0 {
		return nil, nil
	}
	names, err := s.deps.MatchHosts(patterns...)
	return value.ListOf(names).Items(), err
}

func (s *Set) config(c *jinja.Call) ([]Value, error) {
	o := optionsOf(c, "on_missing", "plugin_type", "plugin_name", "show_origin")
	onMissing, showOrigin := o.choice("on_missing", "error", "warn", "skip"), o.flag("show_origin", false)
	if o.has("plugin_type") != o.has("plugin_name") {
		o.fail(errors.New("plugin_type and plugin_name go together"))
	}
	if o.err != nil {
		return nil, o.err
	}
	return eachTerm(c.Args, func(name string) ([]Value, error) {
		v, ok := s.deps.Config.Get(name)
		ok = ok && !o.has("plugin_type")
		if !ok {
			one := *c
			one.Args = []Value{name}
			if found, served, err := s.handOver(&one); served {
				return found, err
			}
		}
		missing := fmt.Errorf("there is no setting named '%s' that Drover uses; for plugins' and all others, install ansible-core", name)
		switch {
		case ok && showOrigin:
			return []Value{value.Tuple{v, s.deps.Config.Origin(name)}}, nil
		case ok:
			return []Value{v}, nil
		case onMissing == "error":
			return nil, missing
		case onMissing == "warn":
			c.Warn("%v", missing)
		}
		return nil, nil
	})
}
