package services_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/vault/api"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/db"
	"github.com/slipway-fleet/slipway/internal/server/vault"
	"github.com/slipway-fleet/slipway/internal/server/vault/kv"
	"github.com/slipway-fleet/slipway/test/lab"
)

// vaulted is a server with a folder of its own in a real Vault, which it reaches through a proxy that can fail.
type vaulted struct {
	*fleet
	root   *api.Logical
	folder string
	down   atomic.Bool
	reads  atomic.Int32
}

func newVaulted(t *testing.T, store *lab.Vault) *vaulted {
	t.Helper()
	root := must(api.NewClient(&api.Config{Address: store.URL}))
	root.SetToken(store.Token)
	v := &vaulted{fleet: &fleet{newServer(t), map[string]*addonAgent{}}, root: root.Logical()}
	v.folder = "secret/data/" + rand.Text()
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(store.URL)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if v.down.Load() {
			panic(http.ErrAbortHandler)
		}
		if strings.HasPrefix(r.URL.Path, "/v1/secret/") {
			v.reads.Add(1)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	tokenFile := filepath.Join(t.TempDir(), "token")
	v.ok(os.WriteFile(tokenFile, []byte(store.Token+"\n"), 0o600))
	v.config.Vault = vault.Config{Client: must(kv.New(kv.Config{Address: proxy.URL, Login: kv.Login{TokenFile: tokenFile}}))}
	v.restart()
	v.allow(v.folder)
	v.put("shop", "token", "s3cret-1")
	return v
}

func (v *vaulted) allow(paths ...string) {
	must(v.Access.SaveWorkspace(v.ctx, v1.Workspace{Name: auth.DefaultWorkspace, VaultPaths: append([]string{}, paths...)}))
}

// put replaces a secret with some keys, each followed by its value.
func (v *vaulted) put(name string, pairs ...string) {
	data := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		data[pair[0]] = pair[1]
	}
	must(v.root.Write(v.folder+"/"+name, map[string]any{"data": data}))
}

// from returns the password that refers to NAME#KEY in the test's folder.
func (v *vaulted) from(name string) string {
	return fmt.Sprintf(`{fromVault: "%s/%s"}`, v.folder, name)
}

// shop is a cluster of the template shopTemplate, whose password is the token of the secret shop.
func (v *vaulted) shop(name, text string) string {
	return member(name, "v: "+text+", pw: "+v.from("shop#token"))
}

var shopTemplate = template(1, "{key: v, type: string}, {key: pw, type: string, format: password, minLength: 6}", "", "{{ .v }} {{ .pw }}")

// startWith creates healthy clusters with shop, under a policy, and polls once.
func (v *vaulted) startWith(policySpec string, clusters ...string) {
	docs := []string{shopTemplate, policy(policySpec)}
	for _, name := range clusters {
		docs = append(docs, v.shop(name, "old"))
	}
	v.apply(docs...)
	v.healthy(clusters...)
	v.raises(0)
}

func (v *vaulted) vaultPlans() (ids []string) {
	v.ok(v.DB.Read(v.ctx, auth.Read, func(tx *db.Tx) error {
		return tx.Select(&ids, `SELECT id FROM plans WHERE author = ? ORDER BY id`, auth.ServerName)
	}))
	return ids
}

// raises polls twice, checks how many plans that has raised, and returns one of them.
func (v *vaulted) raises(want int) string {
	v.t.Helper()
	before := v.vaultPlans()
	v.ok(v.VaultPoller.Poll(v.ctx))
	v.ok(v.VaultPoller.Poll(v.ctx))
	raised := slices.DeleteFunc(v.vaultPlans(), func(id string) bool { return slices.Contains(before, id) })
	if len(raised) != want {
		v.t.Fatalf("got %d plans, want %d; the status is %+v", len(raised), want, must(v.Vault.Status(v.ctx)))
	}
	return append(raised, "")[0]
}

// changeTo gives the token of the secret shop another value, and returns the plan for that.
func (v *vaulted) changeTo(value string) string {
	v.t.Helper()
	v.put("shop", "token", value)
	return v.raises(1)
}

// has checks the field v of some clusters, each followed by its text, with no new token for their agents.
func (v *vaulted) has(pairs ...string) {
	v.t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if v.online[pair[0]] == "" {
			v.online[pair[0]] = v.token(pair[0])
		}
		release := must(v.poll(v.online[pair[0]], v1.PollRequest{ClusterUID: pair[0]}))
		if got := string(release.Groups[0].Objects[0].JSON); !strings.Contains(got, `"v":"`+pair[1]+`"`) {
			v.t.Fatalf("cluster %s has %s, want %q", pair[0], got, pair[1])
		}
	}
}

// reports checks the state of the first reference, and a part of its error.
func (v *vaulted) reports(state v1.VaultState, message string) {
	v.t.Helper()
	if got := must(v.Vault.Status(v.ctx)).Items[0]; got.State != state || !strings.Contains(got.Error, message) {
		v.t.Fatalf("got %+v, want %s with %q", got, state, message)
	}
}

func (v *vaulted) changesNothing(request v1.Change) {
	v.t.Helper()
	p, err := v.run(request)
	if err != nil || p.ID != "" {
		v.t.Fatalf("got %+v and %v, want no plan", p, err)
	}
}

// writes counts how often the polls have written what they know.
func (v *vaulted) writes() (count int) {
	v.ok(v.DB.Read(v.ctx, auth.Read, func(tx *db.Tx) error { return tx.Get(&count, `SELECT COALESCE(SUM(version), 0) FROM vault_secrets`) }))
	return count
}
