package webclient

import (
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"time"
)

// cookies are those of one exchange. Their values stay as the server wrote them:
// net/http would strip their quotes, and drop one that holds JSON or a letter beyond ASCII.
type cookies struct {
	jar *cookiejar.Jar
	set []*http.Cookie
}

func newCookies() *cookies {
	jar, _ := cookiejar.New(nil) // It can't fail.
	return &cookies{jar: jar}
}

func (c *cookies) receive(from URL, header http.Header) {
	for _, line := range header.Values("Set-Cookie") {
		pair, attributes, _ := strings.Cut(line, ";")
		name, value, _ := strings.Cut(pair, "=")
		cookie, err := http.ParseSetCookie("name=value;" + attributes)
		if err != nil || strings.TrimSpace(name) == "" {
			continue
		}
		cookie.Name = strings.TrimSpace(name)
		cookie.Value = strings.TrimSpace(value)
		c.jar.SetCookies(from.URL, []*http.Cookie{cookie})
		c.keep(cookie)
	}
}

func (c *cookies) keep(cookie *http.Cookie) {
	isSame := func(old *http.Cookie) bool { return old.Name == cookie.Name && old.Path == cookie.Path }
	expired := cookie.MaxAge < 0 || cookie.MaxAge == 0 && !cookie.Expires.IsZero() && cookie.Expires.Before(time.Now())
	switch i := slices.IndexFunc(c.set, isSame); {
	case expired:
		c.set = slices.DeleteFunc(c.set, isSame)
	case i >= 0:
		c.set[i] = cookie
	default:
		c.set = append(c.set, cookie)
	}
}

// header returns the Cookie header for a request, or "".
func (c *cookies) header(to URL) string {
	var pairs []string
	for _, cookie := range c.jar.Cookies(to.URL) {
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	return strings.Join(pairs, "; ")
}
