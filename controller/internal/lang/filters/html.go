package filters

import (
	"fmt"
	"html"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func htmlFilters() filterTable {
	return filterTable{
		"e":           seesMarks(strict(escape)),
		"escape":      seesMarks(strict(escape)),
		"forceescape": seesMarks(onPrinted(forceEscape)),
		"safe":        seesMarks(onPrinted(plain(func(s string) value.Markup { return value.Markup(s) }))),
		"striptags":   onPrinted(plain(jinja.StripTags)),
		"xmlattr":     shallow(withInput(asMapping, xmlAttributes)),
		"urlize":      seesMarks(strict(urlize)),
	}
}

func escape(c *jinja.Call, in Value) (Value, error) {
	if jinja.IsMarked(in) {
		return in, c.Unpack()
	}
	return withInput(jinja.Text, forceEscape)(c, in)
}

func forceEscape(c *jinja.Call, s string) (Value, error) {
	size := len(s)
	for _, special := range [...]string{"&", "<", ">", `"`, "'"} {
		size += strings.Count(s, special) * len("lt;")
	}
	if size > jinja.MaxText {
		return nil, errHugeText
	}
	return value.Escape(s), c.Unpack()
}

// errMarked refuses marked text where Python would escape some parts of the result, and not others.
func errMarked(what string) error {
	return fmt.Errorf("%s is marked by `escape`, `safe` or `tojson`: add ~ '' to make it plain text", what)
}

// markedIf gives text as marked or as plain.
func markedIf(marked bool, text string) Value {
	if marked {
		return value.Markup(text)
	}
	return text
}

func xmlAttributes(c *jinja.Call, m value.Mapping) (Value, error) {
	leadingSpace := true
	if err := c.Unpack("autospace?", &leadingSpace); err != nil {
		return nil, err
	}
	var out strings.Builder
	for key, v := range value.Items(m) {
		if v == nil {
			continue
		}
		name := value.Str(key)
		if strings.ContainsAny(name, " \t\n\r\f\v/>=") {
			return nil, fmt.Errorf("%q can't be the name of an attribute", name)
		}
		if _, err := jinja.Text(v); err != nil {
			return nil, err
		}
		if leadingSpace || out.Len() > 0 {
			out.WriteByte(' ')
		}
		out.WriteString(string(value.Escape(key) + `="` + value.Escape(v) + `"`))
	}
	return markedIf(c.Autoescapes(), out.String()), nil
}

func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	wordForm    = lazyRegexp(`\S+`)
	wrappedForm = lazyRegexp(`^((?:[(<]|&lt;)*)(.*?)((?:[)>.,]|&gt;)*)$`)
	mailForm    = lazyRegexp(`^\S+@[\pL\pN_][\pL\pN_.-]*\.[\pL\pN_]+$`)
	// A web address has a scheme, or "www.", or one of the oldest top-level domains.
	webForm = lazyRegexp(`(?i)^(?:(?:https?://|www\.)(?:[\pL\pN_%-]+\.)*(?:[a-z]{2,63}|xn--[\w%]{2,59})` +
		`|(?:[\pL\pN_%-]{2,63}\.)+(?:com|net|int|edu|gov|org|info|mil)` +
		`|https?://(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]+\]))(?::\d{1,5})?(?:[/?#]\S*)?$`)
)

// linker turns addresses into links.
type linker struct {
	maxLabel   int
	attributes string
	schemes    []Value
}

func urlize(c *jinja.Call, in Value) (Value, error) {
	l := linker{maxLabel: math.MaxInt}
	var noFollow bool
	var target, rel string
	if err := c.Unpack("trim_url_limit?", &l.maxLabel, "nofollow?", &noFollow, "target?", &target,
		"rel?", &rel, "extra_schemes?", &l.schemes); err != nil {
		return nil, err
	}
	relations := append(strings.Fields(rel), "noopener")
	if noFollow {
		relations = append(relations, "nofollow")
	}
	slices.Sort(relations)
	l.attributes = ` rel="` + html.EscapeString(strings.Join(slices.Compact(relations), " ")) + `"`
	if target != "" {
		l.attributes += ` target="` + html.EscapeString(target) + `"`
	}
	linked := wordForm().ReplaceAllStringFunc(string(value.Escape(in)), func(word string) string {
		parts := wrappedForm().FindStringSubmatch(word)
		head, address, tail := parts[1], parts[2], parts[3]
		// A bracket that opens inside the address closes inside it too.
		for _, pair := range [][2]string{{"(", ")"}, {"&lt;", "&gt;"}} {
			open := min(strings.Count(address, pair[0])-strings.Count(address, pair[1]), strings.Count(tail, pair[1]))
			if open > 0 {
				rest := strings.SplitN(tail, pair[1], open+1)[open]
				address, tail = address+tail[:len(tail)-len(rest)], rest
			}
		}
		return head + l.link(address) + tail
	})
	return markedIf(c.Autoescapes(), linked), nil
}

func (l linker) link(address string) string {
	anchor := func(href, attributes, label string) string {
		return `<a href="` + href + `"` + attributes + ">" + label + "</a>"
	}
	mailbox := strings.TrimPrefix(address, "mailto:")
	switch {
	case webForm().MatchString(address):
		label := address
		if runes := []rune(label); len(runes) > l.maxLabel {
			label = string(runes[:max(l.maxLabel, 0)]) + "..."
		}
		if !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") {
			address = "https://" + address
		}
		return anchor(address, l.attributes, label)
	case mailForm().MatchString(mailbox) &&
		(mailbox != address || !strings.HasPrefix(address, "www.") && address[0] != '@' && !strings.Contains(address, ":")):
		return anchor("mailto:"+mailbox, "", mailbox)
	}
	for _, scheme := range l.schemes {
		if rest, ok := strings.CutPrefix(address, value.Str(scheme)); ok && rest != "" {
			return anchor(address, l.attributes, address)
		}
	}
	return address
}
