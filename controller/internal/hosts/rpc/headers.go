package rpc

import (
	"bytes"
	"context"
	"encoding/base64"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http2/hpack"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// maxTimeout is the most that grpc-timeout's eight digits can say in milliseconds.
const maxTimeout = 99_999_999

func requestHeaders(ctx context.Context, method string) []byte {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	add := func(name, text string) {
		// A sensitive field enters no table, so a connection needs none.
		_ = encoder.WriteField(hpack.HeaderField{Name: name, Value: text, Sensitive: true})
	}
	add(":method", "POST")
	add(":scheme", "http")
	add(":path", method)
	add(":authority", "agent")
	add("content-type", "application/grpc")
	add("te", "trailers")
	if deadline, ok := ctx.Deadline(); ok {
		if left := max(time.Until(deadline).Milliseconds(), 0) + 1; left <= maxTimeout {
			add("grpc-timeout", strconv.FormatInt(left, 10)+"m")
		}
	}
	return block.Bytes()
}

// verdict reads a call's trailers. It gives io.EOF for success.
func verdict(trailers []hpack.HeaderField) error {
	result := &statuspb.Status{Code: int32(codes.Unknown)}
	for _, field := range trailers {
		switch field.Name {
		case "grpc-status":
			if code, err := strconv.ParseInt(field.Value, 10, 32); err == nil {
				result.Code = int32(code)
			}
		case "grpc-message":
			result.Message = field.Value
			if text, err := url.PathUnescape(field.Value); err == nil {
				result.Message = text
			}
		case "grpc-status-details-bin":
			var detailed statuspb.Status
			encoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(field.Value, "="))
			if err == nil && proto.Unmarshal(encoded, &detailed) == nil {
				result.Details = detailed.GetDetails()
			}
		}
	}
	if result.GetCode() == int32(codes.OK) {
		return io.EOF
	}
	return status.ErrorProto(result)
}
