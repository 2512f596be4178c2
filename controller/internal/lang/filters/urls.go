package filters

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func urlFilters() filterTable {
	return filterTable{
		"urlencode": strict(urlEncode),
		"urldecode": seesMarks(strict(urlDecodeMarked)),
		"urlsplit":  onString(urlSplit),
	}
}

func urlTests() testTable {
	return testTable{
		"uri": urlTest(func(urlParts) bool { return true }),
		"url": urlTest(func(u urlParts) bool { return u.netloc != "" || u.scheme == "file" }),
		"urn": urlTest(func(u urlParts) bool { return u.scheme == "urn" }),
	}
}

func urlEncode(c *jinja.Call, in Value) (Value, error) {
	in = value.Decoded(in)
	if err := c.Unpack(); err != nil {
		return nil, err
	}
	entries, isList := nestedItems(in)
	if m, ok := in.(value.Mapping); ok {
		var err error
		if entries, err = pairs(m); err != nil {
			return nil, err
		}
	} else if !isList {
		escaped := url.QueryEscape(value.Str(in))
		return strings.ReplaceAll(strings.ReplaceAll(escaped, "+", "%20"), "%2F", "/"), nil
	}
	fields, err := mapItems(entries, func(entry Value) (string, error) {
		pair, err := jinja.Iterate(entry)
		if err != nil || len(pair) != 2 {
			return "", errors.New("each item must be a pair of a name and a value")
		}
		return url.QueryEscape(value.Str(pair[0])) + "=" + url.QueryEscape(value.Str(pair[1])), nil
	})
	return strings.Join(fields, "&"), err
}

var escapesForm = lazyRegexp(`(?:%[[:xdigit:]]{2}|\+)+`)

// urlDecode leaves a "%" that starts no escape as it is.
// urlDecodeMarked keeps the mark of a text that has nothing to decode, as Python does.
func urlDecodeMarked(c *jinja.Call, in Value) (Value, error) {
	s, err := asString(in)
	return markedIf(jinja.IsMarked(in) && !strings.Contains(s, "%"), urlDecode(s)), cmp.Or(err, c.Unpack())
}

func urlDecode(s string) string {
	return escapesForm().ReplaceAllStringFunc(s, func(escapes string) string {
		text, _ := url.QueryUnescape(escapes) // The pattern admits only sound escapes.
		return string([]rune(text))
	})
}

// urlParts is a URL as Python splits it: with no decoding, and hardly any checks.
type urlParts struct{ scheme, netloc, path, query, fragment string }

var urlForm = lazyRegexp(`(?s)^[\x00-\x20]*(?:([A-Za-z][A-Za-z\d+.-]*):)?(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$`)

func splitURL(s string) (urlParts, error) {
	m := urlForm().FindStringSubmatch(strings.NewReplacer("\t", "", "\r", "", "\n", "").Replace(s))
	u := urlParts{strings.ToLower(m[1]), m[2], m[3], m[4], m[5]}
	if strings.Contains(u.netloc, "[") != strings.Contains(u.netloc, "]") {
		return u, errors.New("the brackets of the IPv6 address don't match")
	}
	return u, nil
}

// authority splits the netloc. A part that is missing is nil.
func (u urlParts) authority() (user, password, host, port Value, err error) {
	at := strings.LastIndexByte(u.netloc, '@')
	if at >= 0 {
		name, secret, hasSecret := strings.Cut(u.netloc[:at], ":")
		if user = name; hasSecret {
			password = secret
		}
	}
	name, digits, _ := strings.Cut(u.netloc[at+1:], ":")
	if _, bracketed, ok := strings.Cut(u.netloc[at+1:], "["); ok {
		name, digits, _ = strings.Cut(bracketed, "]")
		_, digits, _ = strings.Cut(digits, ":")
	}
	if address, _, _ := strings.Cut(name, "%"); name != "" {
		host = strings.ToLower(address) + name[len(address):]
	}
	if digits != "" {
		number, parseErr := strconv.ParseUint(digits, 10, 16)
		if port = int(number); parseErr != nil {
			err = errors.New("the port is not a number from 0 to 65535")
		}
	}
	return user, password, host, port, err
}

func urlSplit(c *jinja.Call, s string) (Value, error) {
	var wanted string
	if err := c.Unpack("query?", &wanted); err != nil {
		return nil, err
	}
	u, err := splitURL(s)
	user, password, host, port, errPort := u.authority()
	all := value.DictOf("fragment", u.fragment, "hostname", host, "netloc", u.netloc, "password", password,
		"path", u.path, "port", port, "query", u.query, "scheme", u.scheme, "username", user)
	if err = cmp.Or(err, errPort); err != nil || wanted == "" {
		return all, err
	}
	names, _ := mapItems(all.Keys(), asString)
	if err := oneOf("query", wanted, names...); err != nil {
		return nil, fmt.Errorf("unknown URL component: %w", err)
	}
	return all.Value(wanted), nil
}

func urlTest(accept func(urlParts) bool) jinja.Test {
	return jinja.Test{Func: func(c *jinja.Call, in Value) (bool, error) {
		var schemes Value
		text, ok := value.Decoded(in).(string)
		ok = ok || !value.Truth(in) // Python reads none, 0 and an empty list as an empty text.
		if err := c.Unpack("schemes?", &schemes); err != nil || !ok {
			return false, err
		}
		u, err := splitURL(text)
		if sound := err == nil && accept(u); !sound || schemes == nil {
			return sound, nil
		}
		return jinja.Contains(schemes, u.scheme)
	}}
}
