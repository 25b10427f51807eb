package distribution_test

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"

	"github.com/slipway-fleet/slipway/internal/fleet/distribution"
	"github.com/slipway-fleet/slipway/internal/render/flux"
	"github.com/slipway-fleet/slipway/test/lab"
)

func TestEverySourceGivesTheSameReleaseOrSaysWhyNot(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	flat := fstest.MapFS{}
	for name, text := range lab.FakeFlux("v2.4.0") {
		flat[name] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(text, "\n", "\r\n"))}
	}
	archive, err := lab.Pack(flat)
	several, other := lab.Pack(lab.FakeFluxFolder("v2.4.0", "v2.5.0"))
	ok(cmp.Or(err, other))
	sum := fmt.Sprintf("%x", sha256.Sum256(archive))
	site := lab.FakeFluxFolder("v2.4.0")
	for name, content := range map[string]string{
		"releases/v2.4.0/manifests.tar.gz": string(archive), "releases/v2.4.0/flux_2.4.0_checksums.txt": "00  install.yaml\n" + sum + "  manifests.tar.gz\n",
		"releases/v2.4.1/manifests.tar.gz": string(archive), "releases/v2.4.1/flux_2.4.1_checksums.txt": "00  manifests.tar.gz\n",
		"manifests.tar.gz": string(archive), "flux-2.4.0.tgz": string(archive), "short.tgz": string(archive[:len(archive)-9]), "several.tgz": string(several),
		"partial/source-controller.yaml": lab.FakeFlux("v2.4.0")["source-controller.yaml"],
	} {
		site[name] = &fstest.MapFile{Data: []byte(content)}
	}
	dir := t.TempDir()
	ok(os.CopyFS(dir, site))
	web, oci := httptest.NewServer(http.FileServerFS(site)), httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer web.Close()
	defer oci.Close()
	repository := strings.TrimPrefix(oci.URL, "http://") + "/flux"
	artifact, err := mutate.AppendLayers(empty.Image, static.NewLayer(archive, "application/vnd.cncf.flux.content.v1.tar+gzip"))
	tag, other := name.NewTag(repository + ":v2.4.0")
	ok(cmp.Or(err, other))
	ok(remote.Write(tag, artifact))

	in := func(name string) string { return filepath.Join(dir, name) }
	want := flux.Files(lab.FakeFlux("v2.4.0")).Digest()
	for request, outcome := range map[distribution.Request]string{
		{From: "2.4.0"}: "verified",
		{From: "oci://" + repository + ":v2.4.0"}:                      "verified",
		{From: in("manifests.tar.gz"), Version: "2.4.0", Digest: sum}:  "verified",
		{From: in("v2.4.0"), Digest: want}:                             "verified",
		{From: in("flux-2.4.0.tgz")}:                                   "unverified",
		{From: dir}:                                                    "unverified",
		{From: in("several.tgz"), Version: "v2.4.0"}:                   "unverified",
		{From: "v2.4.1"}:                                               "but flux_2.4.1_checksums.txt says 00",
		{From: "2.4.0", Version: "2.9.0"}:                              "says that it is v2.4.0, not v2.9.0",
		{From: in("releases/v2.4.0/manifests.tar.gz")}:                 "unverified",
		{From: "2.4.2"}:                                                "answers 404",
		{From: "2.x"}:                                                  "it is no file or folder",
		{From: "oci://" + repository + ":v2.4.0", Digest: "sha256:00"}: "not sha256:00",
		{From: in("flux-2.4.0.tgz"), Digest: "sha256:00"}:              "it has the digest sha256:" + sum,
		{From: in("manifests.tar.gz")}:                                 "give that with --version",
		{From: in("short.tgz"), Version: "2.4.0"}:                      "unexpected EOF",
		{From: in("several.tgz"), Version: "2.6.0"}:                    "does not hold the manifests of v2.6.0",
		{From: in("partial"), Version: "2.4.0"}:                        "it lacks kustomize-controller.yaml",
	} {
		request.ReleasesURL = web.URL + "/releases"
		switch got, err := distribution.Fetch(t.Context(), request); {
		case !strings.HasSuffix(outcome, "verified"):
			if err == nil || !strings.Contains(err.Error(), outcome) {
				t.Errorf("%+v: got %v, want %s", request, err, outcome)
			}
		case len(got) != 1 || got[0].Version != "v2.4.0" || got[0].Files.Digest() != want || (got[0].Verified != "") != (outcome == "verified"):
			t.Errorf("%+v: got %.40v, %v; want it %s", request, got, err, outcome)
		}
	}
}
