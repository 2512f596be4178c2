package webclient

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// URL is an address whose Path is as it was written, not decoded. net/url would encode some
// paths anew, and then a server gets a slash where the playbook has %2F.
type URL struct{ *url.URL }

// Parse reads a URL. Its error shows no password.
func Parse(address string) (URL, error) {
	target, err := parseReference(address)
	switch {
	case err != nil && strings.Contains(address, "@"):
		return URL{}, errors.New("the URL is malformed; a special character in its password must be percent-encoded")
	case err != nil:
		return URL{}, fmt.Errorf("%q is not a URL: %w", address, errors.Unwrap(err))
	case !slices.Contains([]string{"http", "https", "file"}, target.Scheme):
		return URL{}, fmt.Errorf("unknown url type: '%s'; it must start with http://, https:// or file://", Redact(address))
	}
	return URL{target}, nil
}

// parseReference escapes each % of the path once more, so that decoding gives back what was written.
func parseReference(text string) (*url.URL, error) {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "#")
	path, query, hasQuery := strings.Cut(text, "?")
	server := ""
	if start := strings.Index(path, "//"); start >= 0 && !strings.Contains(path[:start], "/") {
		end := start + 2 + strings.IndexByte(path[start+2:]+"/", '/')
		server, path = path[:end], path[end:]
	}
	parsed, err := url.Parse(server + strings.ReplaceAll(escapeUnsendable(path), "%", "%25"))
	if err != nil {
		return nil, err
	}
	parsed.RawPath = ""
	parsed.RawQuery = escapeUnsendable(query)
	parsed.ForceQuery = hasQuery && query == ""
	return parsed, nil
}

// escapeUnsendable encodes only what can't stand in a request's first line.
func escapeUnsendable(text string) string {
	var escaped []byte
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

// Resolve returns where a Location header leads from u.
func (u URL) Resolve(location string) (URL, error) {
	reference, err := parseReference(location)
	if err != nil {
		return URL{}, err
	}
	return URL{u.ResolveReference(reference)}, nil
}

// String returns the address with no user or password.
func (u URL) String() string { return u.Scheme + "://" + u.Host + u.Path + u.query() }

func (u URL) query() string {
	if u.RawQuery == "" && !u.ForceQuery {
		return ""
	}
	return "?" + u.RawQuery
}

// DecodedPath is the path as a file's name would have it.
func (u URL) DecodedPath() string {
	if decoded, err := url.PathUnescape(u.Path); err == nil {
		return decoded
	}
	return u.Path
}

// forRequest returns the URL from which net/http writes the path unchanged. A proxy gets the whole address.
func (u URL) forRequest(wholeAddress bool) *url.URL {
	sent := *u.URL
	switch {
	case wholeAddress:
		sent.Opaque = "//" + u.Host + cmp.Or(u.Path, "/")
	case strings.HasPrefix(u.Path, "//"): // As an opaque path, it would be read as a host's name.
		sent.Path = u.DecodedPath()
		sent.RawPath = strings.ReplaceAll(u.EscapedPath(), "%25", "%")
	default:
		sent.Opaque = u.Path
	}
	return &sent
}
