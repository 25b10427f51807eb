package httpapi_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
)

// uploads is a transport that keeps the body of the last plan.
type uploads struct {
	last string
	// olderServer has it answer a lookup as a server does that has no such route.
	olderServer bool
}

func (u *uploads) RoundTrip(r *http.Request) (*http.Response, error) {
	body := must(io.ReadAll(r.Body))
	r.Body = io.NopCloser(bytes.NewReader(body))
	if r.URL.Path == "/v1/plans" {
		u.last = string(body)
	} else if u.olderServer {
		r.URL.Path += "/unknown"
	}
	return http.DefaultTransport.RoundTrip(r)
}

// largeVersion returns a change that publishes a version with a large body for each word.
func largeVersion(version int, words ...string) (change v1.Change) {
	var groups []string
	for i, word := range words {
		groups = append(groups, fmt.Sprintf(`{name: g%d, body: "# %s"}`, i, strings.Repeat(word, v1.MinReferencedFileBytes)))
	}
	doc := fmt.Sprintf(`kind: Template, metadata: {name: t}, spec: {version: %d, groups: [%s]}`, version, strings.Join(groups, ", "))
	if err := json.Unmarshal([]byte(applying(doc)), &change); err != nil {
		panic(err)
	}
	return change
}

func TestTheClientUploadsOnlyTheFilesThatTheServerLacks(t *testing.T) {
	s, sent := serve(t, httpapi.OIDC{}), &uploads{}
	c := must(client.New(client.Config{Server: s.URL, Token: client.StaticToken("admin"), Transport: sent}))
	must(c.Plans().Propose(t.Context(), largeVersion(1, "kept", "old")))

	change := largeVersion(2, "kept", "new")
	must(c.Plans().Propose(t.Context(), change))
	if strings.Contains(sent.last, "keptkept") || !strings.Contains(sent.last, "newnew") {
		t.Errorf("it sent %d bytes", len(sent.last))
	}
	if body := s.expect(200, "GET", "/v1/templates/t?version=2", "").Get("spec", "groups").Items[0].TextOf("body"); !strings.Contains(body, "keptkept") {
		t.Errorf("the server has %q", body)
	}

	sent.olderServer = true
	must(c.Plans().Propose(t.Context(), change))
	if !strings.Contains(sent.last, "keptkept") || !strings.Contains(sent.last, "newnew") {
		t.Errorf("it sent %d bytes to an older server", len(sent.last))
	}
}
