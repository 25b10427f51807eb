package services_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTheServerFetchesNoChart(t *testing.T) {
	s := newServer(t)
	repository := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server has called the repository") }))
	t.Cleanup(repository.Close)
	_, err := s.try(head + `kind: Template, metadata: {name: t}, spec: {version: 1,
		groups: [{name: shop, chart: {repo: "` + repository.URL + `?sig=hunter2", name: shop, version: 1.0.0, namespace: default}}]}}`)
	s.refused(err, "the server fetches no chart")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the refusal has the token: %v", err)
	}
}
