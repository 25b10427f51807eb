package kv_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/hashicorp/vault/api"

	"github.com/slipway-fleet/slipway/internal/server/vault/kv"
	"github.com/slipway-fleet/slipway/test/lab"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type data = map[string]any

// leastPolicy is the one in the manual, with paths of other engines for the tests.
const leastPolicy = `
path "secret/data/shop/*" { capabilities = ["read"] }
path "auth/token/lookup-self" { capabilities = ["read"] }
path "old/shop/*" { capabilities = ["read"] }
path "totp/*" { capabilities = ["read"] }`

type store struct {
	*lab.Vault
	root *api.Logical
}

func startStore(t *testing.T) *store {
	t.Helper()
	vault := must(lab.StartVault(t.Context(), t.TempDir()))
	t.Cleanup(func() { <-vault.Ended })
	root := must(api.NewClient(&api.Config{Address: vault.URL}))
	root.SetToken(vault.Token)
	s := &store{vault, root.Logical()}
	s.write("sys/policies/acl/slipway", data{"policy": leastPolicy})
	s.write("sys/mounts/old", data{"type": "kv"})
	s.write("sys/mounts/totp", data{"type": "totp"})
	s.write("totp/keys/shop", data{"generate": true, "issuer": "shop", "account_name": "shop", "exported": false})
	s.write("old/shop/db", data{"token": "s3cret-v1", "data": data{"token": "s3cret-inner"}})
	s.write("secret/data/shop/db", data{"data": data{"token": "s3cret", "pin": json.Number("123456789012"), "on": true, "empty": ""}})
	return s
}

func (s *store) write(path string, body data) *api.Secret { return must(s.root.Write(path, body)) }

func (s *store) newToken() string {
	return s.write("auth/token/create", data{"policies": []string{"slipway"}, "no_default_policy": true}).Auth.ClientToken
}

func fileWith(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// gives checks the value of a reference, or a part of its error.
func gives(t *testing.T, client *kv.Client, reference, want string) {
	t.Helper()
	path, key, _ := strings.Cut(reference, "#")
	secret, err := client.Read(t.Context(), path)
	var got string
	if err == nil {
		got, err = secret.Value(key)
	}
	if err == nil && got != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
		t.Errorf("%s: got %q and %v, want %q", reference, got, err, want)
	}
}

const token = "secret/data/shop/db#token"

// The cases share one Vault, and the last seals it. They set variables, so they run one by one.
func TestReadingARealVault(t *testing.T) {
	s := startStore(t)
	t.Run("only static secrets of both versions are read", s.readsStaticSecrets)
	t.Run("the token file is read anew", s.readsTheTokenAnew)
	t.Run("AppRole logs in again once its token is revoked", s.logsInWithAppRole)
	t.Run("Kubernetes logs in with a service account", s.logsInWithKubernetes)
	t.Run("only the given CA counts, and no variable", s.ignoresTheEnvironment)
	t.Run("a sealed store is an outage", s.reportsTheSeal)
}

func (s *store) readsStaticSecrets(t *testing.T) {
	client := must(kv.New(kv.Config{Address: s.URL, Login: kv.Login{TokenFile: fileWith(t, s.newToken())}}))
	for reference, want := range map[string]string{
		token:                         "s3cret",
		"secret/data/shop/db#pin":     "123456789012",
		"secret/data/shop/db#on":      "true",
		"secret/data/shop/db#empty":   "is empty",
		"secret/data/shop/db#other":   `no key "other"`,
		"secret/data/shop/none#token": "no secret at this path",
		"secret/data/bank#token":      "permission denied",
		"secret/shop/db#token":        "must start with secret/data/",
		"old/shop/db#token":           "s3cret-v1",
		"old/shop/db#data":            "holds a list or a map",
		"old/shop/none#token":         "no secret at this path",
		"totp/code/shop#code":         "an engine of type totp",
		"auth/token/lookup-self#id":   "an engine of type",
		"nowhere/shop#token":          "permission denied",
	} {
		gives(t, client, reference, want)
	}
}

func (s *store) readsTheTokenAnew(t *testing.T) {
	file := fileWith(t, "expired")
	client := must(kv.New(kv.Config{Address: s.URL, Login: kv.Login{TokenFile: file}}))
	gives(t, client, token, "permission denied")
	for text, want := range map[string]string{
		s.newToken() + "\n": "s3cret", "\uFEFF" + s.newToken() + "\r\n": "s3cret", "": "must hold the server's token", "\xff\xfeh\x00": "as ASCII text",
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		gives(t, client, token, want)
	}
}

func (s *store) logsInWithAppRole(t *testing.T) {
	s.write("sys/auth/apps", data{"type": "approle"})
	s.write("auth/apps/role/slipway", data{"token_policies": "slipway", "token_no_default_policy": true, "secret_id_num_uses": 2})
	login := kv.Login{Mount: "apps"}
	login.RoleID, _ = must(s.root.Read("auth/apps/role/slipway/role-id")).Data["role_id"].(string)
	login.SecretID, _ = s.write("auth/apps/role/slipway/secret-id", nil).Data["secret_id"].(string)
	client := must(kv.New(kv.Config{Address: s.URL, Login: login}))

	gives(t, client, token, "s3cret")
	gives(t, client, "secret/data/bank#token", "permission denied") // That must not use up the second login.
	s.write("sys/leases/revoke-prefix/auth/apps", nil)
	gives(t, client, token, "s3cret")
	s.write("sys/leases/revoke-prefix/auth/apps", nil)
	gives(t, client, token, "refuses the server's login at auth/apps/login")
}

// The API server is a stand-in that answers Vault's TokenReview.
func (s *store) logsInWithKubernetes(t *testing.T) {
	const account = "system:serviceaccount:slipway:slipway"
	cluster := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"status": {"authenticated": true, "audiences": ["vault"], "user": {"username": "`+account+`", "uid": "1"}}}`)
	}))
	defer cluster.Close()
	s.write("sys/auth/kubernetes", data{"type": "kubernetes"})
	s.write("auth/kubernetes/config", data{"kubernetes_host": cluster.URL, "kubernetes_ca_cert": certificateOf(cluster), "disable_local_ca_jwt": true})
	s.write("auth/kubernetes/role/slipway", data{
		"bound_service_account_names": "slipway", "bound_service_account_namespaces": "slipway", "audience": "vault", "token_policies": "slipway",
	})
	claims := must(json.Marshal(data{
		"sub": account, "aud": []string{"vault"}, "iat": 1, "exp": 1 << 33,
		"kubernetes.io": data{"namespace": "slipway", "serviceaccount": data{"name": "slipway", "uid": "1"}},
	}))
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: must(rsa.GenerateKey(rand.Reader, 2048))}, nil))
	file := fileWith(t, must(must(signer.Sign(claims)).CompactSerialize()))

	gives(t, must(kv.New(kv.Config{Address: s.URL, Login: kv.Login{KubernetesRole: "slipway", KubernetesTokenFile: file}})), token, "s3cret")
	gives(t, must(kv.New(kv.Config{Address: s.URL, Login: kv.Login{KubernetesRole: "other", KubernetesTokenFile: file}})), token, "refuses the server's login")
}

func certificateOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func (s *store) ignoresTheEnvironment(t *testing.T) {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(s.URL)))
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Vault-Namespace") != "root" || r.Header.Get("X-Extra") != "" {
			t.Errorf("the namespace is %q, and X-Extra %q", r.Header.Get("X-Vault-Namespace"), r.Header.Get("X-Extra"))
		}
		forward.ServeHTTP(w, r)
	}))
	defer front.Close()
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an address from a variable is called") }))
	defer other.Close()
	config := kv.Config{Address: front.URL, Namespace: "root", Login: kv.Login{TokenFile: fileWith(t, s.newToken())}}
	for name, value := range map[string]string{
		"VAULT_ADDR": other.URL, "VAULT_AGENT_ADDR": other.URL, "VAULT_PROXY_ADDR": other.URL, "VAULT_TOKEN": s.Token, "VAULT_NAMESPACE": "other",
		"VAULT_SKIP_VERIFY": "true", "VAULT_WRAP_TTL": "1m", "VAULT_HEADERS": `{"X-Extra": "1"}`,
	} {
		t.Setenv(name, value)
	}

	gives(t, must(kv.New(config)), token, "certificate signed by unknown authority")
	config.CAFile = fileWith(t, certificateOf(front))
	gives(t, must(kv.New(config)), token, "s3cret")
	gives(t, must(kv.New(config)), "secret/data/bank#token", "permission denied")
}

func (s *store) reportsTheSeal(t *testing.T) {
	client := must(kv.New(kv.Config{Address: s.URL, Login: kv.Login{TokenFile: fileWith(t, s.Token)}}))
	s.write("sys/seal", nil)
	_, err := client.Read(t.Context(), "secret/data/shop/db")
	if !errors.Is(err, kv.ErrUnavailable) || !strings.Contains(err.Error(), "sealed") {
		t.Errorf("got %v", err)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	const address = "https://vault.example.org"
	login := kv.Login{TokenFile: "token"}
	for want, config := range map[string]kv.Config{
		"must be a URL":            {Address: "vault.example.org", Login: login},
		"must be https":            {Address: "http://vault.example.org", Login: login},
		"needs exactly one of":     {Address: address},
		"exactly one of":           {Address: address, Login: kv.Login{TokenFile: "token", KubernetesRole: "slipway"}},
		"$SLIPWAY_VAULT_SECRET_ID": {Address: address, Login: kv.Login{RoleID: "id"}},
		"has no PEM certificate":   {Address: address, Login: login, CAFile: fileWith(t, "none")},
	} {
		if _, err := kv.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
