package webclient

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

func basicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// answerChallenge returns the Authorization header that a 401 asks for, or nothing if it wants a scheme other than Digest or Basic.
func answerChallenge(challenges []string, user *url.Userinfo, method, uri string) string {
	for _, challenge := range challenges {
		if scheme, terms, _ := strings.Cut(challenge, " "); strings.EqualFold(scheme, "Digest") {
			if proof := digestAuth(terms, user, method, uri, rand.Text()); proof != "" {
				return proof
			}
		}
	}
	if len(challenges) == 0 || strings.Contains(strings.ToLower(strings.Join(challenges, ",")), "basic") {
		return basicAuth(user)
	}
	return ""
}

var challengeTerm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))`) })

// digestAuth follows RFC 7616.
func digestAuth(challenge string, user *url.Userinfo, method, uri, clientNonce string) string {
	terms := map[string]string{}
	for _, match := range challengeTerm().FindAllStringSubmatch(challenge, -1) {
		terms[strings.ToLower(match[1])] = match[2] + match[3]
	}
	algorithm := strings.ToUpper(cmp.Or(terms["algorithm"], "MD5"))
	if algorithm != "MD5" && algorithm != "SHA-256" {
		return ""
	}
	sum := func(parts ...string) string {
		text := []byte(strings.Join(parts, ":"))
		if algorithm == "MD5" {
			return fmt.Sprintf("%x", md5.Sum(text))
		}
		return fmt.Sprintf("%x", sha256.Sum256(text))
	}
	password, _ := user.Password()
	nonce := terms["nonce"]
	proof := fmt.Sprintf(`Digest username=%q, realm="%s", nonce="%s", uri="%s", algorithm=%s`, user.Username(), terms["realm"], nonce, uri, algorithm)
	if terms["qop"] != "" {
		proof += `, qop=auth, nc=00000001, cnonce="` + clientNonce + `"`
		nonce += ":00000001:" + clientNonce + ":auth"
	}
	if opaque, ok := terms["opaque"]; ok {
		proof += `, opaque="` + opaque + `"`
	}
	return proof + `, response="` + sum(sum(user.Username(), terms["realm"], password), nonce, sum(method, uri)) + `"`
}

// netrcUser returns the login that ~/.netrc has for host, or nil.
func netrcUser(getenv func(string) string, host string) *url.Userinfo {
	data, _ := os.ReadFile(cmp.Or(getenv("NETRC"), filepath.Join(getenv("HOME"), ".netrc"))) // Most users have none.
	var words []string
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			words = append(words, strings.Fields(line)...)
		}
	}
	entry, applies := map[string]string{}, false
	for i := 0; i+1 < len(words); i += 2 {
		if applies && (words[i] == "machine" || words[i] == "default") {
			break
		}
		switch {
		case words[i] == "default":
			applies = true
			i--
		case words[i] == "machine":
			applies = words[i+1] == host
		case applies:
			entry[words[i]] = strings.Trim(words[i+1], `"`)
		}
	}
	if entry["login"] == "" || entry["password"] == "" {
		return nil
	}
	return url.UserPassword(entry["login"], entry["password"])
}
