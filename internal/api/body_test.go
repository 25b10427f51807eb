package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/api"
)

func TestALargeBodyIsRefusedBeforeItIsDecoded(t *testing.T) {
	t.Parallel()
	s := serve(t, api.OIDC{})
	list := `{"documents": [{"content": [` + strings.Repeat("1,", 1_000_000) + `1]}]}`
	if status, reply := s.send("POST", "/v1/plans", "admin", list); status != 413 || !strings.Contains(reply, "limit") {
		t.Errorf("a long list: got %d: %.200s", status, reply)
	}
	s.expect(200, "POST", "/v1/plans", `{"unknown": "\"[`+strings.Repeat("1,", 1_000_001)+`"}`) // Text is one value.

	conn := must(net.Dial("tcp", s.Listener.Addr().String()))
	defer func() { _ = conn.Close() }()
	fmt.Fprintf(conn, "POST /v1/plans HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer admin\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", 260<<20)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if reply := string(must(io.ReadAll(response.Body))); response.StatusCode != 413 || !strings.Contains(reply, "limit of 256 MiB") {
		t.Errorf("a body that is not sent yet: got %d: %s", response.StatusCode, reply)
	}
}
