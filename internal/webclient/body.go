package webclient

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/sys/safefile"
)

func (r *Request) respond(answer *http.Response, response *Response) (*Response, error) {
	response.ReadCloser, response.Status, response.Header, response.Size = answer.Body, answer.StatusCode, answer.Header, answer.ContentLength
	_, response.Reason, _ = strings.Cut(answer.Status, " ")
	// net/http takes these two out of the header.
	if answer.TransferEncoding != nil {
		response.Header["Transfer-Encoding"] = answer.TransferEncoding
	}
	if answer.Close && answer.ProtoAtLeast(1, 1) {
		response.Header.Set("Connection", "close")
	}
	if !r.Decompress || !strings.EqualFold(answer.Header.Get("Content-Encoding"), "gzip") {
		return response, nil
	}
	plain, err := gzip.NewReader(answer.Body)
	if errors.Is(err, io.EOF) { // As for HEAD, there is no body.
		return response, nil
	} else if err != nil {
		answer.Body.Close()
		return nil, fmt.Errorf("decompress the answer: %w", err)
	}
	response.Size = -1
	response.ReadCloser = struct {
		io.Reader
		io.Closer
	}{plain, answer.Body}
	return response, nil
}

// openFile answers a file URL, which has no status of its own, as a server would.
func openFile(target URL) (*Response, error) {
	if target.Host != "" && target.Host != "localhost" {
		return nil, fmt.Errorf("%s names the host %s; a file's URL starts with file:///", target, target.Host)
	}
	file, info, err := safefile.OpenRegular(target.DecodedPath())
	if err != nil {
		return nil, err
	}
	return &Response{ReadCloser: file, Status: http.StatusOK, Size: info.Size(), URL: target, Header: http.Header{
		"Content-Length": {strconv.FormatInt(info.Size(), 10)},
		"Last-Modified":  {info.ModTime().UTC().Format(http.TimeFormat)},
	}}, nil
}

// ReadAll returns the body, which may have at most limit bytes.
func (r *Response) ReadAll(limit int64) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r, limit+1))
	if int64(len(body)) > limit {
		return nil, fmt.Errorf("the answer is over the limit of %d MiB", limit>>20)
	}
	return body, err
}
