package redact_test

import (
	"testing"

	"github.com/slipway-fleet/slipway/internal/redact"
)

func TestThePasswordOfEveryURLIsMasked(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"https://u:pw@host":                        "https://u:xxxxx@host",
		"redis://:pw@host:6379/0":                  "redis://:xxxxx@host:6379/0",
		"https://u@corp:p@w:1@host/a@b":            "https://u@corp:xxxxx@host/a@b",
		"https://u:1234@host":                      "https://u:xxxxx@host",
		"https://u:a/b#c?d@host":                   "https://u:xxxxx@host",
		"--peers=http://a:1@h,http://b:2@i\nmore":  "--peers=http://a:xxxxx@h,http://b:xxxxx@i\nmore",
		"postgres://h/db?sslpassword=p":            "postgres://h/db?sslpassword=xxxxx",
		"jdbc:postgresql://h/db?user=u&password=p": "jdbc:postgresql://h/db?user=u&password=xxxxx",
	} {
		if got := redact.URLs(text); got != want || !redact.IsMasked(got) || redact.IsMasked(text) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
		if got := redact.Value([]string{text}); got[0] != want {
			t.Errorf("%q in a list: got %q", text, got)
		}
	}
	if got := redact.Address("u:pw@registry.example.org/k8s"); got != "u:xxxxx@registry.example.org/k8s" {
		t.Errorf("got %q", got)
	}
}

func TestTextWithoutAPasswordStays(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"ssh://git@host:22/repo", "oci://host:5000/image@sha256:00", "oci://host/image:1@sha256:00", "https://[::1]:443/a@b",
		"oidc:alice@example.org", "http://host:80 a@b", `{"url":"http://host:80","mail":"a@b"}`, "https://u:{{ .pw }}@host",
	} {
		if redact.HasPassword(text) {
			t.Errorf("%q became %q", text, redact.URLs(text))
		}
	}
}
