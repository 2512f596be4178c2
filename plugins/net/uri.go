package net

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/sdk/web"
	"github.com/drover-project/drover/plugins/spec"
)

// maxContent is the largest body that is returned as content or json.
const maxContent = 64 << 20

// noAnswer is the status of a request that got none.
const noAnswer = -1

func runURI(ctx context.Context, t *sdk.Task, a spec.URI) (sdk.Result, error) {
	request, err := uriRequest(t, a)
	if err != nil {
		return sdk.Result{}, err
	}
	if a.Creates != "" && fileops.Exists(string(a.Creates)) {
		return sdk.Result{Values: sdk.NewValues("stdout", fmt.Sprintf("skipped, since '%s' exists", a.Creates))}, nil
	}
	if a.Removes != "" && !fileops.Exists(string(a.Removes)) {
		return sdk.Result{Values: sdk.NewValues("stdout", fmt.Sprintf("skipped, since '%s' does not exist", a.Removes))}, nil
	}
	attrs, err := fileops.Resolve(ctx, t, a.FileAttrs)
	if err != nil {
		return sdk.Result{}, err
	}
	release, err := attachBody(ctx, t, a, &request)
	if err != nil {
		return sdk.Result{}, err
	}
	defer release()

	start, status := time.Now(), noAnswer
	result := sdk.Result{Values: sdk.NewValues("redirected", false, "url", webclient.Redact(a.URL))}
	if a.ReturnContent {
		result.Values.Set("content", "")
	}
	if response, unanswered := request.Do(ctx); unanswered != nil {
		result.Values.Set("msg", "Request failed: "+sdk.Message(unanswered))
		err = ctx.Err()
	} else {
		defer response.Close()
		status = response.Status
		describeAnswer(&result.Values, response)
		err = takeBody(ctx, t, a, attrs, response, &result)
	}
	result.Values.Update(sdk.NewValues("status", status, "elapsed", secondsSince(start)))
	if err == nil && !slices.Contains(a.StatusCode, status) {
		wanted := strings.ReplaceAll(fmt.Sprint(a.StatusCode), " ", ", ")
		err = sdk.Fail(fmt.Sprintf("Status code was %d and not %s: %s", status, wanted, result.Values.Get("msg")))
	}
	return result, err
}

func uriRequest(t *sdk.Task, a spec.URI) (webclient.Request, error) {
	request, err := newRequest(t, a.HTTP, a.Username, a.Timeout)
	request.Method, request.CAPath, request.UnixSocket = strings.ToUpper(a.Method), string(a.CAPath), string(a.UnixSocket)
	request.Redirects = map[string]webclient.Redirects{
		"all": webclient.FollowAll, "yes": webclient.FollowAll, "none": webclient.FollowNone, "no": webclient.FollowNone,
		"safe": webclient.FollowSafe, "urllib2": webclient.FollowUsual,
	}[a.FollowRedirects]
	if request.Method == "" || strings.Trim(request.Method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		return request, sdk.Fail("Parameter 'method' needs to be a single word in uppercase, like GET or POST.")
	}
	askIfNewer(request, string(a.Dest), a.Force)
	return request, err
}

// describeAnswer adds the headers, under names that templates can use, and then what is Drover's to say.
func describeAnswer(values *sdk.Values, response *webclient.Response) {
	// These would make a server's header speak for the task.
	reserved := []string{"changed", "failed", "skipped", "unreachable", "rc", "diff", "warnings", "deprecations", "exception", "results", "json", "content", "path"}
	for _, name := range slices.Sorted(maps.Keys(response.Header)) {
		key := strings.ToLower(strings.ReplaceAll(name, "-", "_"))
		if !slices.Contains(reserved, key) && !strings.HasPrefix(strings.TrimLeft(key, "_"), "ansible_") {
			values.Set(key, strings.Join(response.Header[name], ", "))
		}
	}
	if location, err := response.URL.Resolve(response.Header.Get("Location")); err == nil && values.Has("location") {
		values.Set("location", location.String())
	}
	values.Update(sdk.NewValues("redirected", response.Redirected, "url", response.URL.String(), "msg", summary(response)))
	if !response.OK() {
		return
	}
	cookies := sdk.Values{}
	var pairs []string
	for _, cookie := range response.Cookies {
		cookies.Set(cookie.Name, cookie.Value)
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	values.Update(sdk.NewValues("cookies", cookies, "cookies_string", strings.Join(pairs, "; ")))
}

// takeBody reads the body only if it is wanted: as content, as json, or in dest.
func takeBody(ctx context.Context, t *sdk.Task, a spec.URI, attrs *fileops.Attrs, response *webclient.Response, result *sdk.Result) error {
	kind, params, _ := mime.ParseMediaType(strings.Split(response.Header.Get("Content-Type"), ",")[0])
	isJSON := strings.HasSuffix(kind, "/json") || strings.HasSuffix(kind, "+json") || kind == "application/javascript" || kind == "application/json-rpc"
	save := a.Dest != "" && slices.Contains(a.StatusCode, response.Status) && response.Status != http.StatusNotModified
	fill := func(to io.Writer) error { return web.Save(ctx, t, response, to) }
	expectedError := !response.OK() && slices.Contains(a.StatusCode, response.Status)
	if tooLarge := save && response.Size > maxContent; a.ReturnContent || isJSON && !tooLarge || expectedError {
		body, err := response.ReadAll(maxContent)
		if err != nil {
			return fmt.Errorf("read the answer from %s: %w", response.URL, err)
		}
		fill = copying(bytes.NewReader(body))
		text := decodeText(body, params["charset"])
		if a.ReturnContent {
			result.Values.Set("content", text)
		} else if expectedError && !isJSON {
			result.Values.Set("body", text)
		}
		if parsed, err := spec.ParseJSON([]byte(text)); isJSON && err == nil {
			result.Values.Set("json", parsed)
		}
	}
	if a.Dest == "" {
		return nil
	}
	dest := string(a.Dest)
	if fileops.IsDir(dest) {
		dest = fileIn(dest, response, strings.TrimRight(response.URL.DecodedPath(), "/"))
	}
	file, err := fileops.Inspect(t, dest, false)
	if err == nil && save {
		err = file.Replace(ctx, fileops.Write{Attrs: attrs, Birth: fileops.Moved}, fill)
		result.Changed = err == nil
	}
	result.Values.Set("path", dest)
	result.Values.Update(fileops.Describe(ctx, t, dest))
	return err
}

// decodeText leaves the bytes as they are if the server names their encoding wrongly.
func decodeText(body []byte, encoding string) string {
	if set, err := charset.Find(cmp.Or(encoding, "utf-8")); err == nil {
		if text, err := set.Decode(body); err == nil {
			return text
		}
	}
	return string(body)
}
