package redact_test

import (
	"strings"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/redact"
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

		"https://u:123/x@h":                   "https://u:xxxxx@h",
		"https://u:/x@h":                      "https://u:xxxxx@h",
		"https://u:8443#x@10.0.0.1/a":         "https://u:xxxxx@10.0.0.1/a",
		"https://a.b:7/x@y@h":                 "https://a.b:xxxxx@h",
		"https://u:p w@h/a":                   "https://u:xxxxx@h/a",
		"https://u:12 34@h":                   "https://u:xxxxx@h",
		`https://u:p"w@h`:                     "https://u:xxxxx@h",
		"a: 1\nurl: 'https://u:p w@h'\nb: 2":  "a: 1\nurl: 'https://u:xxxxx@h'\nb: 2",
		"u:pw@tcp(h:3306)/db":                 "u:xxxxx@tcp(h:3306)/db",
		"u:p w@/:@unix(/run/s)/db":            "u:xxxxx@unix(/run/s)/db",
		"--dsn=u:pw@/db":                      "--dsn=u:xxxxx@/db",
		"dsn: u:pw@(h)/db":                    "dsn: u:xxxxx@(h)/db",
		"mysql://u:pw@tcp(h)/db":              "mysql://u:xxxxx@tcp(h)/db",
		"jdbc:oracle:thin:u/pw@h":             "jdbc:oracle:thin:u/xxxxx@h",
		`jdbc:oracle:thin:u/"p@w"@//h:1521/s`: "jdbc:oracle:thin:u/xxxxx@//h:1521/s",
		"jdbc:oracle:oci:u/pw@(DESCRIPTION=)": "jdbc:oracle:oci:u/xxxxx@(DESCRIPTION=)",
		"jdbc:oracle:thin:@h?password=p":      "jdbc:oracle:thin:@h?password=xxxxx",
		"host=h password='p w' dbname=d":      "host=h password=xxxxx dbname=d",
		"Server=h;User Id=u;Password=p;":      "Server=h;User Id=u;Password=xxxxx;",
		"pg://h?password=p&sslpassword=q":     "pg://h?password=xxxxx&sslpassword=xxxxx",
		"https://h/a?private_token=t&ref=v1":  "https://h/a?private_token=xxxxx&ref=v1",
		"https://TOKEN@host":                  "https://xxxxx@host",
		"git+https://TOKEN:@host/r":           "git+https://xxxxx:@host/r",
		"https://TOKEN:x-oauth-basic@host":    "https://xxxxx:xxxxx@host",
		"nats://TOKEN@host:4222":              "nats://xxxxx@host:4222",

		"https://" + strings.Repeat("t", 52) + "@dev.azure.com/org": "https://xxxxx@dev.azure.com/org",
	} {
		if got := v1.RedactURLs(text); got != want || !v1.IsRedacted(got) || v1.IsRedacted(text) || redact.HasPassword(got) {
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
		"https://host:8443/@scope/pkg", "https://host:8443/@scope/pkg@1.2.3", "https://host:444/@scope/pkg", "http://host:4873/pkg@18",
		"https://git.example.org:8443/users/a@example.org", "http://host:9093/send?to=a@example.org", "https://host:8443/repo@main",
		"https://org@dev.azure.com/org/p/_git/r", "https://alice@bitbucket.org/team/r.git", "https://git@host/r", "git@host:r.git",
		"postgres://app@db/app", "abfss://data@account.dfs.core.windows.net", "docker://image@sha256:00", "https://host/a@b",
		"u@tcp(h:3306)/db", "jdbc:oracle:thin:@//h:1521/s", "jdbc:oracle:thin:@(DESCRIPTION=)", "jdbc:oracle:thin:/@wallet",
		"https://host:8443/a is down; write to a@b", "http://host:80/a,http://other:80/b@c", "https://{{ .token }}@host",
	} {
		if redact.HasPassword(text) {
			t.Errorf("%q became %q", text, v1.RedactURLs(text))
		}
	}
}
