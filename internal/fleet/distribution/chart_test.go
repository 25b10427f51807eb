package distribution_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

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

func packedChart(t *testing.T, version string) []byte {
	t.Helper()
	packed, err := lab.Pack(fstest.MapFS{"shop/Chart.yaml": {Data: []byte("{apiVersion: v2, name: shop, version: " + version + "}")}})
	if err != nil {
		t.Fatal(err)
	}
	return packed
}

// private lets in only ci, with the password secret.
func private(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ci" || password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

type pull struct {
	distribution.ChartRequest
	// want is the version and what vouches for it, or a part of the error.
	want string
}

func tryPulls(t *testing.T, pulls map[string]pull) {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("HELM_CONFIG_HOME", t.TempDir())
	for name, p := range pulls {
		t.Run(name, func(t *testing.T) {
			pulled, err := new(distribution.Charts).Pull(t.Context(), p.ChartRequest)
			got := fmt.Sprint(err)
			if err == nil {
				got = pulled.Version + " by " + pulled.Verified + "."
			}
			if !strings.Contains(got, p.want) || strings.Contains(got, "secret") || strings.Contains(got, "wrong") {
				t.Errorf("got %s, want %s", got, p.want)
			}
		})
	}
}

func TestPullFromARegistry(t *testing.T) {
	type request = distribution.ChartRequest
	ci := distribution.Access{Username: "ci", Password: "secret"}
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	open := httptest.NewServer(handler)
	t.Cleanup(open.Close)
	charts, closed := "oci://"+open.Listener.Addr().String()+"/charts", "oci://"+private(t, handler).Listener.Addr().String()+"/charts/shop"
	push := func(path string, content []byte, mediaType types.MediaType) string {
		artifact, err := mutate.AppendLayers(empty.Image, static.NewLayer(content, mediaType))
		if ref, _ := name.ParseReference(strings.TrimPrefix(charts, "oci://") + path); err != nil || remote.Write(ref, artifact) != nil {
			t.Fatal("cannot push", path)
		}
		digest, _ := artifact.Digest()
		return digest.String()
	}
	const helm = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	digests := map[string]string{}
	for _, version := range []string{"1.9.0", "1.10.0", "2.0.0+7", "3.0.0-rc.1"} {
		digests[version] = push("/shop:"+strings.ReplaceAll(version, "+", "_"), packedChart(t, version), helm)
	}
	push("/image:1.0.0", []byte("a layer"), types.OCILayer)
	push("/broken:1.0.0", []byte("no archive"), helm)
	shop := charts + "/shop"
	tryPulls(t, map[string]pull{
		"the newest release":    {request{Chart: shop}, "2.0.0+7 by the artifact's digest " + digests["2.0.0+7"]},
		"a range":               {request{Chart: shop, Version: "^1"}, "1.10.0 by"},
		"a prerelease":          {request{Chart: shop, Version: "3.0.0-rc.1"}, "3.0.0-rc.1 by"},
		"a tag":                 {request{Chart: shop + ":1.9.0"}, "1.9.0 by"},
		"by its digest":         {request{Chart: shop + "@" + digests["1.9.0"]}, "1.9.0 by"},
		"as a repository":       {request{Chart: "shop", Repository: charts, Version: "v1.9.0"}, "1.9.0 by"},
		"the digest is right":   {request{Chart: shop, Digest: digests["2.0.0+7"]}, "by the digest that you gave"},
		"the digest is another": {request{Chart: shop, Digest: digests["1.9.0"]}, ", not " + digests["1.9.0"]},
		"two versions":          {request{Chart: shop + ":1.9.0", Version: "1.10.0"}, "not both"},
		"no such version":       {request{Chart: shop, Version: "1.11.0"}, "it has no version 1.11.0; the newest are: 3.0.0-rc.1, 2.0.0+7, 1.10.0, 1.9.0"},
		"no such chart":         {request{Chart: charts + "/shpo"}, "the registry has no such chart"},
		"an image":              {request{Chart: charts + "/image"}, "the artifact is not a Helm chart"},
		"a broken archive":      {request{Chart: charts + "/broken"}, "it is not a .tgz"},
		"signed in":             {request{Chart: closed, Access: ci}, "2.0.0+7 by"},
		"not signed in":         {request{Chart: closed}, "sign in with helm registry login"},
		"a bad password":        {request{Chart: closed, Access: distribution.Access{Username: "ci", Password: "wrong"}}, "with your credentials"},
	})
}

func TestPullFromARepository(t *testing.T) {
	type request = distribution.ChartRequest
	ci := distribution.Access{Username: "ci", Password: "secret"}
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the credentials went to another host")
		}
		_, _ = w.Write(packedChart(t, "0.3.0"))
	}))
	t.Cleanup(elsewhere.Close)
	good := packedChart(t, "1.0.0")
	handler := http.FileServerFS(fstest.MapFS{
		"stable/index.yaml": {Data: fmt.Appendf(nil, `entries: {shop: [
  {version: 0.1.0, urls: [files/shop.tgz], digest: 00ff}, {version: 1.0.0, urls: [files/shop.tgz], digest: %x},
  {version: 0.2.0, urls: [gone.tgz]}, {version: 0.3.0, urls: [%q]}]}`, sha256.Sum256(good), elsewhere.URL+"/shop.tgz")},
		"stable/files/shop.tgz": {Data: good},
		"site/index.yaml":       {Data: []byte("<html>")},
	})
	open := httptest.NewServer(handler)
	t.Cleanup(open.Close)
	stable, closed := open.URL+"/stable", private(t, handler).URL+"/stable/"
	tryPulls(t, map[string]pull{
		"the newest":         {request{Chart: "shop", Repository: stable}, "1.0.0 by the repository's index"},
		"a changed archive":  {request{Chart: "shop", Repository: stable, Version: "0.1.0"}, "but the repository's index says 00ff"},
		"a missing archive":  {request{Chart: "shop", Repository: stable, Version: "0.2.0"}, "/stable/gone.tgz answers 404"},
		"a mistyped name":    {request{Chart: "shpo", Repository: stable}, `did you mean "shop"?`},
		"a mistyped version": {request{Chart: "shop", Repository: stable, Version: "latest"}, "neither a version nor a range"},
		"a web site":         {request{Chart: "shop", Repository: open.URL + "/site"}, "is not the index of a Helm repository"},
		"no repository":      {request{Chart: "stable/shop"}, "a chart's name with --repo URL"},
		"signed in":          {request{Chart: "shop", Repository: closed, Access: ci}, "1.0.0 by"},
		"on another host":    {request{Chart: "shop", Repository: closed, Version: "0.3.0", Access: ci}, "0.3.0 by ."},
		"a bad password":     {request{Chart: "shop", Repository: closed, Access: distribution.Access{Username: "ci", Password: "wrong"}}, "with your credentials"},
	})
}
