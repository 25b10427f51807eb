package distribution

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

func TestADocumentCannotHaveALoginSentWithoutTLS(t *testing.T) {
	const host = "registry.example.org"
	config := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(config, []byte(`{"auths": {"`+host+`": {"auth": "Y2k6aHVudGVyMg=="}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HELM_REGISTRY_CONFIG", config)
	for name, test := range map[string]struct {
		access        Access
		listed, login string
	}{
		"with TLS":             {Access{FromDocument: true}, "", "ci"},
		"by the user's flag":   {Access{PlainHTTP: true}, "", "ci"},
		"by a document":        {Access{PlainHTTP: true, FromDocument: true}, "other.example.org", ""},
		"to a host that is ok": {Access{PlainHTTP: true, FromDocument: true}, "other.example.org," + host, "ci"},
	} {
		t.Setenv(plainHostsVariable, test.listed)
		r, err := newRegistry(&url.URL{Host: host, Path: "/charts/shop"}, test.access)
		if err != nil {
			t.Fatal(err)
		}
		if credential, _ := r.credential(t.Context(), host); credential.Username != test.login {
			t.Errorf("%s, it signs in as %q", name, credential.Username)
		}
	}
}
