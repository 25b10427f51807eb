package console_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/server/console"
)

func TestThePageComesWithAPolicyAndItsFilesAreThere(t *testing.T) {
	mux := http.NewServeMux()
	console.Routes(mux)
	get := func(path string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
		return reply
	}
	page := get("/console/default/clusters/a.b")
	policy, nonce := page.Header().Get("Content-Security-Policy"), regexp.MustCompile(`nonce="(\w+)"`).FindStringSubmatch(page.Body.String())[1]
	if !strings.Contains(policy, "'nonce-"+nonce+"'") || strings.Contains(policy, "unsafe") || strings.Contains(get("/console/").Body.String(), nonce) {
		t.Errorf("got %s for the nonce %s", policy, nonce)
	}
	files := regexp.MustCompile(`(?:src|href)="([^"]+)"`).FindAllStringSubmatch(page.Body.String(), -1)
	for _, file := range files {
		if reply := get(file[1]); reply.Code != http.StatusOK {
			t.Errorf("%s: got %d", file[1], reply.Code)
		}
	}
	if gone := get("/assets/old.js"); len(files) < 3 || gone.Code != http.StatusNotFound || gone.Header().Get("Cache-Control") != "" || get("/v1/none").Code != http.StatusNotFound {
		t.Errorf("got %v, and %+v", files, gone)
	}
}
