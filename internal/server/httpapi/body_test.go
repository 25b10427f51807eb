package httpapi_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
)

func TestALargeBodyIsRefusedBeforeItIsDecoded(t *testing.T) {
	t.Parallel()
	s := serve(t, httpapi.OIDC{})
	list := `{"documents": [{"content": [` + strings.Repeat("1,", 1_000_000) + `1]}]}`
	if status, reply := s.send("POST", "/v1/plans", "admin", list); status != 413 || !strings.Contains(reply, "limit") {
		t.Errorf("a long list: got %d: %.200s", status, reply)
	}
	lists := `{"unknown": [` + strings.Repeat("["+strings.Repeat("1,", 900_000)+"1],", 9) + "1]}"
	if status, reply := s.send("POST", "/v1/plans", "admin", lists); status != 413 || !strings.Contains(reply, "limit of 8000000 values") {
		t.Errorf("many values: got %d: %.200s", status, reply)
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

// stall starts the largest upload, and stops sending once the server has made room for it.
func (s *site) stall(token string) net.Conn {
	s.Helper()
	conn := must(net.Dial("tcp", s.Listener.Addr().String()))
	s.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprintf(conn, "POST /v1/plans HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", token, 256<<20)
	must(io.WriteString(conn, strings.Repeat(" ", 16<<20))) // More than the sockets buffer.
	return conn
}

func largeChange(start v1.StartOptions) string {
	comment := "#" + strings.Repeat("x", 2<<20) + "\n{apiVersion: slipway.dev/v1, kind: ClusterProfile, metadata: {name: p}, spec: {}}"
	return string(must(json.Marshal(v1.Change{StartOptions: start, Files: []v1.File{{Name: "f.yaml", Content: []byte(comment)}}})))
}

func TestAStalledUploadGivesWayToOthers(t *testing.T) {
	t.Parallel()
	s := serve(t, httpapi.OIDC{})
	stalled := s.stall("admin")
	s.expect(200, "POST", "/v1/plans", largeChange(v1.StartOptions{}))
	response, err := http.ReadResponse(bufio.NewReader(stalled), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if reply := string(must(io.ReadAll(response.Body))); response.StatusCode != 408 || !strings.Contains(reply, "limit") {
		t.Errorf("got %d: %s", response.StatusCode, reply)
	}
}

func TestLargeRequestsHoldUpNoSmallOneAndNoEmergency(t *testing.T) {
	t.Parallel()
	s := serve(t, httpapi.OIDC{})
	planOnly := s.expect(200, "POST", "/v1/tokens", `{"name": "ci", "roles": ["author"], "planOnly": true}`).TextOf("token")
	stalled := []net.Conn{s.stall("admin"), s.stall(planOnly)}
	s.expect(200, "POST", "/v1/plans", largeChange(v1.StartOptions{Emergency: true, Message: "outage"}))
	for range 20 {
		if status, reply := s.send("POST", "/v1/plans", planOnly, `{"then": "check"}`); status != 200 {
			t.Fatalf("got %d: %s", status, reply)
		}
	}
	for _, conn := range stalled { // Had anything waited for one, that would have been refused.
		_ = conn.SetReadDeadline(time.Now().Add(10 * time.Millisecond))
		if n, _ := conn.Read(make([]byte, 1)); n > 0 {
			t.Error("a request has waited for a large one")
		}
	}
}
