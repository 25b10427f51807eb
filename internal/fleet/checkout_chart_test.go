package fleet_test

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/slipway-fleet/slipway/internal/fleet"
	"github.com/slipway-fleet/slipway/test/lab"
)

func shopIn(repo string) string {
	return fmt.Sprintf("groups: [{name: a, chart: {repo: %q, name: shop, version: 1.0.0}}]", repo)
}

func packedShop(t *testing.T) []byte {
	t.Helper()
	packed, err := lab.Pack(fstest.MapFS{"shop/Chart.yaml": {Data: []byte(chartYAML)}})
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

// chartServer is a Helm repository at each path, and an OCI registry. It lets in only ci, with the password secret.
func chartServer(t *testing.T, packed []byte) *httptest.Server {
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(packed))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case user != "ci" || password != "secret":
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
		case path.Base(r.URL.Path) == "index.yaml":
			fmt.Fprint(w, "entries: {shop: [{version: 1.0.0, urls: [shop.tgz]}]}")
		case strings.Contains(r.URL.Path, "/manifests/"):
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			fmt.Fprintf(w, `{"layers": [{"mediaType": "application/tar+gzip", "digest": %q, "size": %d}]}`, digest, len(packed))
		default:
			_, _ = w.Write(packed)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

// readShop returns the archive, or the errors.
func readShop(t *testing.T, c fleet.Checkout, repo string, pinned []byte) string {
	t.Helper()
	c.Path = "fleet"
	c.Dir = files{
		"fleet/t.yaml": template(shopIn(repo)),
		"slipway.lock": fmt.Sprintf("charts: [{repo: %q, name: shop, version: 1.0.0, digest: 'sha256:%x'}]", repo, sha256.Sum256(pinned)),
	}.write(t)
	nodes, problems := fleet.ReadCheckout(t.Context(), c)
	if problems != nil {
		return problems.Error()
	}
	return nodes[0].Get("spec", "groups").Items[0].TextOf("chart", "archive")
}

func TestAChartGetsOnlyTheLoginForItsRepo(t *testing.T) {
	packed := packedShop(t)
	server := chartServer(t, packed)
	host, home := server.Listener.Addr().String(), t.TempDir()
	for variable, text := range map[string]string{
		"HELM_REPOSITORY_CONFIG": fmt.Sprintf("repositories: [{url: '%s/teams', username: ci, password: secret}]", server.URL),
		"HELM_REGISTRY_CONFIG":   fmt.Sprintf(`{"auths": {%q: {"auth": "Y2k6c2VjcmV0"}}}`, host),
	} {
		t.Setenv(variable, filepath.Join(home, variable))
		if err := os.WriteFile(filepath.Join(home, variable), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, base := range []string{server.URL, "oci://" + host} {
		c := fleet.Checkout{AllowLoopback: true, ChartLogins: []fleet.ChartLogin{
			{Repo: base + "/team/", Username: "ci", Password: "secret"}, {Repo: base + "/team/old", Username: "ci", Password: "expired"},
		}}
		archive := base64.StdEncoding.EncodeToString(packed)
		for path, want := range map[string]string{
			"/team": archive, "/team/a": archive, "/team/old": "and its login", "/teams": "add a login", "/team/../other": "add a login",
		} {
			if got := readShop(t, c, base+path, packed); !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", base+path, got, want)
			}
		}
	}
}

func TestAChartIsCheckedAgainstItsPinAndCached(t *testing.T) {
	t.Parallel()
	packed := packedShop(t)
	server := chartServer(t, packed)
	c := fleet.Checkout{ChartCache: t.TempDir(), ChartLogins: []fleet.ChartLogin{{Repo: server.URL, Username: "ci", Password: "secret"}}}
	_, port, _ := strings.Cut(server.Listener.Addr().String(), ":")
	for _, repo := range []string{server.URL, "http://localhost:" + port, "oci://localhost:" + port} {
		if got := readShop(t, c, repo, packed); !strings.Contains(got, "no chart from a loopback address") {
			t.Errorf("%s: %s", repo, got)
		}
	}
	c.AllowLoopback = true
	if got := readShop(t, c, server.URL, []byte("other")); !strings.Contains(got, "but slipway.lock:1 pins") {
		t.Error(got)
	}
	fetched := readShop(t, c, server.URL, packed)
	server.Close()
	if cached := readShop(t, c, server.URL, packed); cached != fetched || fetched != base64.StdEncoding.EncodeToString(packed) {
		t.Errorf("fetched %s, and then %s", fetched, cached)
	}
}

func TestARedirectTakesNoLoginToAnotherOrigin(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s got the login", r.URL)
		}
		if r.URL.Path == "/first" {
			http.Redirect(w, r, "/second", http.StatusFound)
		} else {
			w.WriteHeader(http.StatusGone)
		}
	}))
	defer other.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			http.Redirect(w, r, other.URL+"/first", http.StatusFound)
		}
	}))
	defer server.Close()
	for _, repo := range []string{server.URL, "oci://" + server.Listener.Addr().String()} {
		c := fleet.Checkout{AllowLoopback: true, ChartLogins: []fleet.ChartLogin{{Repo: repo, Username: "ci", Password: "secret"}}}
		if got := readShop(t, c, repo, nil); !strings.Contains(got, "answers 410 Gone") {
			t.Errorf("%s: %s", repo, got)
		}
	}
}

func TestAFullCacheLosesItsOldestCharts(t *testing.T) {
	t.Parallel()
	packed := packedShop(t)
	server := chartServer(t, packed)
	c := fleet.Checkout{AllowLoopback: true, ChartCache: t.TempDir(), ChartLogins: []fleet.ChartLogin{{Repo: server.URL, Username: "ci", Password: "secret"}}}
	old := filepath.Join(c.ChartCache, "sha256-old.tgz")
	if err := errors.Join(os.WriteFile(old, nil, 0o600), os.Truncate(old, 256<<20), os.Chtimes(old, time.Time{}, time.Unix(1, 0))); err != nil {
		t.Fatal(err)
	}
	readShop(t, c, server.URL, packed)
	if left, _ := filepath.Glob(filepath.Join(c.ChartCache, "*")); len(left) != 1 || left[0] == old {
		t.Errorf("the cache has %v", left)
	}
}

func TestNoErrorQuotesAnAnswer(t *testing.T) {
	t.Parallel()
	const ok = "HTTP/1.0 200 OK\r\n\r\n"
	for _, answer := range []string{
		"shopleak\r\n", "HTTP/1.0 400 shopleak\r\n\r\n" + `{"errors": [{"code": "shopleak", "message": "shopleak"}]}`, ok + "shopleak",
		ok + "entries: {shopleak: []}", ok + "entries: {shop: [{version: 2.0.0-shopleak}]}",
		ok + "entries: {shop: [{version: 1.0.0, digest: shopleak, urls: [shopleak]}]}", "HTTP/1.0 302 Found\r\nLocation: shopleak://a\r\n\r\n",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprint(connection, answer)
				_ = connection.Close()
			}
		}))
		for _, repo := range []string{server.URL, "oci://" + server.Listener.Addr().String()} {
			if got := readShop(t, fleet.Checkout{AllowLoopback: true}, repo, nil); !strings.Contains(got, "pull shop: ") || strings.Contains(got, "leak") {
				t.Errorf("%s answers %q: %s", repo, answer, got)
			}
		}
		server.Close()
	}
}
