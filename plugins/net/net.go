// Package net is the plugin whose modules speak HTTP from the host.
package net

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// Modules lists the plugin's modules.
func Modules() []sdk.Module {
	return []sdk.Module{
		sdk.DefineChecked("get_url", runGetURL),
		sdk.DefineAction("uri", runURI),
	}
}

func newRequest(t *sdk.Task, a spec.HTTP, username string, timeout int) (webclient.Request, error) {
	request := webclient.Request{
		URL: a.URL, Header: http.Header{"User-Agent": {a.HTTPAgent}}, Timeout: time.Duration(timeout) * time.Second,
		AuthFirst: a.ForceBasicAuth, Netrc: a.UseNetrc, Unredirected: a.UnredirectedHeaders, Decompress: a.Decompress,
		Getenv: t.Getenv, NoProxy: !a.UseProxy, Insecure: !a.ValidateCerts,
		ClientCert: string(a.ClientCert), ClientKey: string(a.ClientKey),
	}
	if username != "" {
		request.User = url.UserPassword(username, a.Password)
	}
	for _, header := range a.Headers {
		request.Header.Set(header.Key, spec.Text(header.Value))
	}
	if timeout <= 0 {
		return request, fmt.Errorf("timeout must be at least 1 second, not %d", timeout)
	}
	if strings.HasPrefix(a.URL, "ftp://") {
		return request, sdk.Decline("Drover does not speak FTP")
	}
	_, err := webclient.Parse(a.URL)
	return request, err
}

// askIfNewer lets the server answer 304 if dest is up to date or, with force, forbids any cached answer.
func askIfNewer(request webclient.Request, dest string, force bool) {
	if force {
		setDefault(request.Header, "Cache-Control", "no-cache")
	} else if info, err := os.Stat(dest); err == nil && info.Mode().IsRegular() {
		setDefault(request.Header, "If-Modified-Since", info.ModTime().UTC().Format(http.TimeFormat))
	}
}

func setDefault(header http.Header, name, value string) {
	header.Set(name, cmp.Or(header.Get(name), value))
}

// summary is the msg of a result.
func summary(response *webclient.Response) string {
	if !response.OK() {
		return fmt.Sprintf("HTTP Error %d: %s", response.Status, response.Reason)
	}
	return fmt.Sprintf("OK (%s bytes)", cmp.Or(response.Header.Get("Content-Length"), "unknown"))
}

// fileIn names the file for a download in dir, by the server's offer or else by the end of urlPath.
// Whatever the server says, it is in dir itself.
func fileIn(dir string, response *webclient.Response, urlPath string) string {
	for _, offered := range []string{offeredName(response.Header.Get("Content-Disposition")), urlPath} {
		if _, name := path.Split(offered); name != "" && name != "." && name != ".." {
			return filepath.Join(dir, name)
		}
	}
	return filepath.Join(dir, "index.html")
}

var filenameParameter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|;)\s*filename\s*=\s*(?:"((?:\\.|[^"\\])*)"\s*(?:;|$)|([^;]*))`)
})

// offeredName reads a Content-Disposition as loosely as servers write it: with no type, or a name that lacks its quotes.
func offeredName(disposition string) string {
	match := filenameParameter().FindStringSubmatch(disposition)
	if match == nil {
		_, encoded, _ := mime.ParseMediaType(disposition) // It may have only filename*.
		return encoded["filename"]
	}
	return strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(match[1]) + strings.TrimSpace(match[2])
}

// spool keeps what fill writes in a file of dir that goes with release.
func spool(dir string, fill func(to io.Writer) error) (_ *io.SectionReader, release func(), _ error) {
	kept, err := safefile.Stage(filepath.Join(dir, "drover-http"))
	if err != nil {
		return nil, nil, err
	}
	if err := fill(kept); err != nil {
		kept.Close()
		return nil, nil, err
	}
	return kept.Reader(), kept.Close, nil
}

func tempDir(t *sdk.Task) string { return cmp.Or(t.Getenv("TMPDIR"), os.TempDir()) }

func secondsSince(start time.Time) int { return int(time.Since(start).Seconds()) }
