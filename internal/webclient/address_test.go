package webclient

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/textproto"
	"strings"
	"testing"
)

// echoTarget answers with the target of each request, which net/http's server would refuse for some.
func echoTarget(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			request := textproto.NewReader(bufio.NewReader(conn))
			line, _ := request.ReadLine()
			header, _ := request.ReadMIMEHeader()
			target := strings.Fields(line)[1]
			status := http.StatusOK
			if target == "/a%2Fb/moved" {
				status = http.StatusFound
			}
			fmt.Fprintf(conn, "HTTP/1.0 %d X\r\nLocation: %s\r\n\r\n%s", status, header.Get("Location"), target)
			conn.Close()
		}
	}()
	return "http://" + listener.Addr().String()
}

func TestThePathIsSentAsWritten(t *testing.T) {
	server := echoTarget(t)
	for _, path := range []string{"/q/%2F/plain", "/q/%2f/a|b", "/a%2Fb/{id}?x=%2F|%", "/a%2Fb/HEAD^", "/disk/90%", "//a/%2F", "/a/../b?", "/a:b@c"} {
		if got := get(t, Request{URL: server + path + "#part"}, nil); got != path {
			t.Errorf("%s was sent as %s", path, got)
		}
		if got := get(t, Request{URL: "http://origin.test" + path}, map[string]string{"http_proxy": server}); got != "http://origin.test"+path {
			t.Errorf("%s reached the proxy as %s", path, got)
		}
	}
	for location, want := range map[string]string{"c%2Fd|e": "/a%2Fb/c%2Fd|e", "/two words/90%": "/two%20words/90%", server + "/%2F^?q": "/%2F^?q"} {
		if got := get(t, Request{URL: server + "/a%2Fb/moved", Header: http.Header{"Location": {location}}}, nil); got != want {
			t.Errorf("a redirect to %s led to %s", location, got)
		}
	}
}
