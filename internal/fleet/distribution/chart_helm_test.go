package distribution_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
	"github.com/slipway-fleet/slipway/test/lab"
)

// These tests hold pulls against the real helm pull. Both read the user's settings from the environment, so none is parallel.

// user has a home with no settings for Helm or Docker yet.
type user struct {
	*testing.T
	home, program string
}

func newUser(t *testing.T) *user {
	program, err := lab.Helm(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	u := &user{T: t, home: t.TempDir(), program: program}
	for _, variable := range []string{"HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR"} {
		t.Setenv(variable, filepath.Join(u.home, variable))
	}
	return u
}

func (u *user) ok(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) write(name string, content []byte) string {
	path := filepath.Join(u.home, name)
	u.ok(os.MkdirAll(filepath.Dir(path), 0o700))
	u.ok(os.WriteFile(path, content, 0o700))
	return path
}

func (u *user) helm(args ...string) {
	u.Helper()
	if out, err := exec.CommandContext(u.Context(), u.program, args...).CombinedOutput(); err != nil {
		u.Fatalf("helm %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

// pullsAsHelm wants the archive that helm pull gives with some arguments, under a version.
func (u *user) pullsAsHelm(request distribution.ChartRequest, version string, args ...string) {
	u.Helper()
	dir := u.TempDir()
	u.helm(append([]string{"pull", "--destination", dir, "--version", request.Version}, args...)...)
	files, err := os.ReadDir(dir)
	u.ok(err)
	want, err := os.ReadFile(filepath.Join(dir, files[0].Name()))
	u.ok(err)
	got, err := new(distribution.Charts).Pull(u.Context(), request)
	u.ok(err)
	if !bytes.Equal(got.Packed, want) || got.Listed != version {
		u.Errorf("got %s with the digest %s; want %s, as helm has it in %s", got.Listed, got.Digest, version, files[0].Name())
	}
}

func (u *user) isRefused(request distribution.ChartRequest, want string) {
	u.Helper()
	_, err := new(distribution.Charts).Pull(u.Context(), request)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
		u.Errorf("got %v, want %s", err, want)
	}
}

func shopIn(repository, version string) distribution.ChartRequest {
	return distribution.ChartRequest{Chart: "shop", Repository: repository, Version: version}
}

func TestPullsFromGiteaUseTheUsersCredentials(t *testing.T) {
	gitea, err := lab.StartGitea(t.Context())
	u := newUser(t)
	u.ok(err)
	t.Cleanup(func() { u.ok(gitea.Stop()) })
	_, err = gitea.Call(t.Context(), http.MethodPost, "/api/v1/orgs", []byte(`{"username": "team", "visibility": "private"}`))
	u.ok(err)
	repository, oci := gitea.URL+"/api/packages/team/helm", "oci://"+gitea.Host+"/team"
	u.isRefused(shopIn(repository, "1.0.0"), "sign in with helm repo add")
	u.isRefused(shopIn(oci, "1.0.0"), "sign in with helm registry login")

	u.helm("registry", "login", gitea.Host, "--plain-http", "--username", gitea.User, "--password", gitea.Password)
	for _, version := range []string{"1.0.0", "1.1.0+build.7", "2.0.0"} {
		packed := packedChart(t, version)
		u.helm("push", u.write("shop.tgz", packed), oci, "--plain-http")
		_, err = gitea.Call(t.Context(), http.MethodPost, "/api/packages/team/helm/api/charts", packed)
		u.ok(err)
	}
	u.helm("repo", "add", "team", repository+"/", "--username", gitea.User, "--password", gitea.Password)
	for wanted, version := range map[string]string{"1.0.0": "1.0.0", "1.1.0+build.7": "1.1.0+build.7", "^1": "1.1.0+build.7", "": "2.0.0"} {
		u.pullsAsHelm(shopIn(repository, wanted), version, "team/shop")
		u.pullsAsHelm(shopIn(oci, wanted), version, oci+"/shop", "--plain-http")
	}
	u.pullsAsHelm(distribution.ChartRequest{Chart: "team/shop"}, "2.0.0", "team/shop")
	for _, source := range []string{repository, oci} {
		versions, err := new(distribution.Charts).Versions(t.Context(), shopIn(source, ""))
		if got := fmt.Sprint(versions, err); got != "[2.0.0 1.1.0+build.7 1.0.0] <nil>" {
			t.Errorf("%s lists %s", source, got)
		}
	}

	u.helm("registry", "logout", gitea.Host)
	u.isRefused(shopIn(oci, "1.0.0"), "sign in with helm registry login")
	auth := base64.StdEncoding.EncodeToString([]byte(gitea.User + ":" + gitea.Password))
	u.write("DOCKER_CONFIG/config.json", fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, gitea.Host, auth))
	u.pullsAsHelm(shopIn(oci, "1.0.0"), "1.0.0", oci+"/shop", "--plain-http")

	u.write("DOCKER_CONFIG/config.json", fmt.Appendf(nil, `{"credHelpers": {%q: "lab"}}`, gitea.Host))
	u.isRefused(shopIn(oci, "1.0.0"), "names the credential helper docker-credential-lab, which is not installed")
	helper := u.write("bin/docker-credential-lab", fmt.Appendf(nil, "#!/bin/sh\necho '{\"Username\": %q, \"Secret\": %q}'\n", gitea.User, gitea.Password))
	t.Setenv("PATH", filepath.Dir(helper)+":"+os.Getenv("PATH"))
	u.pullsAsHelm(shopIn(oci, "1.0.0"), "1.0.0", oci+"/shop", "--plain-http")

	u.write("DOCKER_CONFIG/config.json", fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, gitea.Host, base64.StdEncoding.EncodeToString([]byte("hunter2"))))
	u.isRefused(shopIn(oci, "1.0.0"), "config.json is invalid")
	u.isRefused(shopIn("oci://lab:hunter2@"+gitea.Host+"/team", "1.0.0"), "refuses access with your credentials")
}

// newRegistry serves shop 1.0.0, 1.1.0 with the layer type of Helm before 3.7, and 1.2.0 within an index. It does not list its tags.
func (u *user) newRegistry() (host string) {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/tags/list") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	u.Cleanup(server.Close)
	host = server.Listener.Addr().String()
	const layer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	for version, mediaType := range map[string]types.MediaType{"1.0.0": layer, "1.1.0": "application/tar+gzip", "1.2.0": layer} {
		base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.cncf.helm.config.v1+json")
		artifact, err := mutate.AppendLayers(base, static.NewLayer(packedChart(u.T, version), mediaType))
		u.ok(err)
		ref, err := name.ParseReference(host + "/charts/shop:" + version)
		u.ok(err)
		if version == "1.2.0" {
			u.ok(remote.WriteIndex(ref, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: artifact})))
		} else {
			u.ok(remote.Write(ref, artifact))
		}
	}
	return host
}

func TestAnExactVersionNeedsNoListOfTags(t *testing.T) {
	u := newUser(t)
	oci := "oci://" + u.newRegistry() + "/charts"
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		u.pullsAsHelm(shopIn(oci, version), version, oci+"/shop", "--plain-http")
	}
	u.isRefused(shopIn(oci, "9.0.0"), "the registry has no such chart or version")
	u.isRefused(shopIn(oci, "^1"), "list its versions, which an exact version does not need")
}

// indexOf lists shop 1.0.0 at an address.
func indexOf(address string) string {
	return fmt.Sprintf("apiVersion: v1\nentries: {shop: [{apiVersion: v2, name: shop, version: 1.0.0, urls: [%q]}]}", address)
}

func (u *user) serve(handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	u.Cleanup(server.Close)
	return server
}

func TestAnIndexMayNameAnArchiveInAnyWay(t *testing.T) {
	u := newUser(t)
	packed := packedChart(t, "1.0.0")
	for _, address := range []string{"shop.tgz", "../files/shop.tgz", "/files/shop.tgz", "oci://" + u.newRegistry() + "/charts/shop:1.0.0"} {
		server := u.serve(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.RawQuery != "sig=hunter%2B2":
				w.WriteHeader(http.StatusForbidden)
			case r.URL.EscapedPath() == "/team%2Fcharts/index.yaml":
				fmt.Fprint(w, indexOf(address))
			case r.URL.EscapedPath() == "/team%2Fcharts/shop.tgz" || r.URL.Path == "/files/shop.tgz":
				w.Header().Set("Content-Encoding", "gzip") // As some servers say of a .tgz.
				_, _ = w.Write(packed)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		})
		public := server.URL + "/team%2Fcharts"
		u.isRefused(shopIn(public+"?sig=hunter3", "1.0.0"), "/index.yaml answers 403")
		u.pullsAsHelm(shopIn(public+"?sig=hunter%2B2", "1.0.0"), "1.0.0", "shop", "--repo", public+"?sig=hunter%2B2", "--plain-http")
		u.helm("repo", "add", "--force-update", "team", public+"?sig=hunter%2B2")
		u.pullsAsHelm(shopIn(public, "1.0.0"), "1.0.0", "team/shop", "--plain-http")
	}
}

func TestCredentialsGoToAnotherHostOnlyIfTheUserSaysSo(t *testing.T) {
	u := newUser(t)
	seen := make(chan string, 10)
	other := u.serve(func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("Authorization") + r.Referer() + r.URL.RawQuery
		_, _ = w.Write(packedChart(t, "1.0.0"))
	})
	own := private(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/listed/index.yaml":
			fmt.Fprint(w, indexOf(other.URL+"/shop.tgz"))
		case "/moved/index.yaml":
			fmt.Fprint(w, indexOf("shop.tgz"))
		default:
			http.Redirect(w, r, other.URL+"/shop.tgz", http.StatusFound)
		}
	}))
	pull := func(repository string) string {
		_, err := new(distribution.Charts).Pull(t.Context(), shopIn(repository, "1.0.0"))
		u.ok(err)
		return <-seen
	}
	for _, path := range []string{"/listed", "/moved"} {
		if got := pull(strings.Replace(own.URL, "://", "://ci:secret@", 1) + path + "?token=hunter2"); got != "" {
			t.Errorf("%s: the other host got %s", path, got)
		}
	}
	u.helm("repo", "add", "team", own.URL+"/listed", "--username", "ci", "--password", "secret", "--pass-credentials")
	if got := pull(own.URL + "/listed"); !strings.HasPrefix(got, "Basic ") {
		t.Errorf("with --pass-credentials, the other host got %q", got)
	}
}

func TestARepositoryHasHelmsTLSSettings(t *testing.T) {
	u := newUser(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/index.yaml" {
			fmt.Fprint(w, indexOf("shop.tgz"))
			return
		}
		_, _ = w.Write(packedChart(t, "1.0.0"))
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	u.ok(err)
	certificate := u.write("tls.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	key := u.write("tls.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))

	u.isRefused(shopIn(server.URL+"?token=hunter2", "1.0.0"), "certificate signed by unknown authority")
	u.helm("repo", "add", "team", server.URL, "--ca-file", certificate, "--cert-file", certificate, "--key-file", key)
	u.pullsAsHelm(shopIn(server.URL, "1.0.0"), "1.0.0", "team/shop")
	u.pullsAsHelm(distribution.ChartRequest{Chart: server.URL + "/shop.tgz"}, "",
		server.URL+"/shop.tgz", "--ca-file", certificate, "--cert-file", certificate, "--key-file", key)
	u.helm("repo", "add", "--force-update", "team", server.URL, "--insecure-skip-tls-verify", "--cert-file", certificate, "--key-file", key)
	u.pullsAsHelm(shopIn(server.URL, "1.0.0"), "1.0.0", "team/shop", "--insecure-skip-tls-verify")
}
