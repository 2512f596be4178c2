package net

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"path/filepath"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/webclient"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

const formType = "application/x-www-form-urlencoded"

// attachBody gives the request its body, which lasts until release.
func attachBody(ctx context.Context, t *sdk.Task, a spec.URI, request *webclient.Request) (release func(), err error) {
	release = func() {}
	files := &uploads{task: t, onHost: a.RemoteSrc}
	switch {
	case a.Src != "" && a.RemoteSrc:
		file, info, err := safefile.OpenRegular(string(a.Src))
		if err != nil {
			return nil, fmt.Errorf("src: %w", err)
		}
		request.Body, release = io.NewSectionReader(file, 0, info.Size()), func() { file.Close() }
	case a.Src != "":
		request.Body, release, err = spool(tempDir(t), func(to io.Writer) error { return files.copy(ctx, string(a.Src), to) })
	case a.BodyFormat == "form-multipart":
		request.Body, release, err = spool(tempDir(t), func(to io.Writer) error {
			form := multipart.NewWriter(to)
			request.Header.Set("Content-Type", form.FormDataContentType())
			return files.writeForm(ctx, form, a.Body)
		})
	case a.Body != nil:
		var body []byte
		body, err = encodeBody(a.Body, a.BodyFormat)
		request.Body = io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))
	}
	if a.BodyFormat == "json" {
		setDefault(request.Header, "Content-Type", "application/json")
	} else if request.Body != nil || a.BodyFormat == "form-urlencoded" {
		setDefault(request.Header, "Content-Type", formType)
	}
	return release, err
}

func encodeBody(body any, format string) ([]byte, error) {
	if text, ok := body.(string); ok {
		return []byte(text), nil
	}
	switch format {
	case "json":
		return appendPythonJSON(nil, body), nil
	case "form-urlencoded":
		return encodeForm(body)
	}
	return nil, errors.New("body is not text; set body_format to json or form-urlencoded to have it encoded")
}

// appendPythonJSON writes JSON as Python does, since a body may be signed or compared as text.
func appendPythonJSON(dst []byte, value any) []byte {
	quoted, escaped := false, false
	for _, c := range utf16.Encode([]rune(string(spec.AppendJSON(nil, value)))) {
		if c >= utf8.RuneSelf {
			dst = fmt.Appendf(dst, `\u%04x`, c)
			continue
		}
		dst = append(dst, byte(c))
		switch {
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ',' || c == ':'):
			dst = append(dst, ' ')
		}
	}
	return dst
}

// encodeForm takes a dictionary or a list of pairs. A value that is a list repeats its key.
func encodeForm(body any) ([]byte, error) {
	malformed := errors.New("a form-urlencoded body must be text, a dictionary or a list of pairs")
	fields, isDict := body.(sdk.Values)
	pairs, isList := body.([]any)
	if !isDict && !isList {
		return nil, malformed
	}
	for _, item := range pairs {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			return nil, malformed
		}
		fields = append(fields, spec.Pair{Key: spec.Text(pair[0]), Value: pair[1]})
	}
	var encoded []string
	for _, field := range fields {
		values, isList := field.Value.([]any)
		if !isList {
			values = []any{field.Value}
		}
		for _, value := range values {
			if value != nil {
				encoded = append(encoded, url.QueryEscape(field.Key)+"="+url.QueryEscape(spec.Text(value)))
			}
		}
	}
	return []byte(strings.Join(encoded, "&")), nil
}

// uploads reads the files of a request in turn, from the host or from the task's sources.
type uploads struct {
	task   *sdk.Task
	onHost bool
	next   int
}

func (u *uploads) copy(ctx context.Context, path string, to io.Writer) error {
	if u.onHost {
		file, _, err := safefile.OpenRegular(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return copying(file)(to)
	}
	if u.next >= u.task.Sources() {
		return fmt.Errorf("the task came without %s: with async, the file must be on the host and remote_src set", path)
	}
	content, err := u.task.Open(ctx, u.next)
	if u.next++; err != nil {
		return err
	}
	return copying(content)(to)
}

// formPart is a field of a multipart body in its long form.
type formPart struct {
	Filename string `arg:"filename"`
	Content  string `arg:"content"`
	MimeType string `arg:"mime_type"`
	Encoding string `arg:"multipart_encoding" default:"base64" choices:"base64,7or8bit"`
}

func (formPart) Rules() sdk.Rules { return sdk.Rules{OneOf: [][]string{{"filename", "content"}}} }

func (u *uploads) writeForm(ctx context.Context, form *multipart.Writer, body any) error {
	fields, ok := body.(sdk.Values)
	if !ok {
		return errors.New("a form-multipart body must be a dictionary")
	}
	for _, field := range fields {
		if err := u.writePart(ctx, form, field); err != nil {
			return fmt.Errorf("the field %s of body: %w", field.Key, err)
		}
	}
	return form.Close()
}

func (u *uploads) writePart(ctx context.Context, form *multipart.Writer, field spec.Pair) error {
	part := formPart{Content: spec.Text(field.Value), MimeType: "text/plain"}
	if long, ok := field.Value.(sdk.Values); ok {
		part = formPart{}
		if err := (&spec.Decoding{Module: "uri"}).Decode(long, &part); err != nil {
			return err
		}
	}
	quote := strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A").Replace
	disposition := `form-data; name="` + quote(field.Key) + `"`
	if part.Filename != "" {
		disposition += `; filename="` + quote(filepath.Base(part.Filename)) + `"`
	}
	guessed, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(part.Filename)), ";")
	header := textproto.MIMEHeader{"Content-Disposition": {disposition}, "Content-Type": {quote(cmp.Or(part.MimeType, guessed, "application/octet-stream"))}}
	path := spec.PartFile(field.Value)
	encode := path != "" && part.Encoding == "base64"
	if encode {
		header.Set("Content-Transfer-Encoding", "base64")
	}
	to, err := form.CreatePart(header)
	switch {
	case err != nil:
		return err
	case path == "":
		return copying(strings.NewReader(part.Content))(to)
	case !encode:
		return u.copy(ctx, path, to)
	}
	encoder := base64.NewEncoder(base64.StdEncoding, to)
	return errors.Join(u.copy(ctx, path, encoder), encoder.Close())
}
