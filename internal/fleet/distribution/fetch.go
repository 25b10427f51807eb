package distribution

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-fleet/slipway/internal/render/flux"
)

// ReleasesURL is where Flux publishes the files of each release.
const ReleasesURL = "https://github.com/fluxcd/flux2/releases/download"

const archiveName = "manifests.tar.gz"

// Request asks for releases.
type Request struct {
	// From is a version, oci://REFERENCE, a file or a folder.
	From string
	// Version names a release whose source does not, or picks one of several.
	Version string
	// Digest is the expected digest of the archive, of the artifact or of the files.
	Digest      string
	ReleasesURL string
}

// Release is a release of Flux that has been fetched and checked.
type Release struct {
	Version string
	Files   flux.Files
	// Verified says what it was verified against, if anything.
	Verified string
}

// found is what a source holds.
type found struct {
	// folders has the files of releases by their folders. A folder's name, or label, may contain the version.
	folders map[string]flux.Files
	label   string
	// digests name the source as a whole.
	digests  []string
	verified string
}

// Fetch returns the releases in a source.
func Fetch(ctx context.Context, r Request) ([]Release, error) {
	f, err := r.read(ctx)
	if err != nil {
		return nil, fmt.Errorf("import %s: %w", r.From, err)
	}
	releases, err := f.releases(r)
	if err != nil {
		return nil, fmt.Errorf("import %s: %w", r.From, err)
	}
	return releases, nil
}

// read reads the source, which is the first of these that From can be: an artifact, a path, or a version.
func (r Request) read(ctx context.Context) (found, error) {
	if address, ok := strings.CutPrefix(r.From, "oci://"); ok {
		return pull(ctx, address)
	}
	if info, err := os.Stat(r.From); err == nil {
		if info.IsDir() {
			return readFolder(r.From)
		}
		return readFile(r.From)
	}
	version, err := flux.ParseVersion(r.From)
	if err != nil {
		return found{}, errors.New("it is no file or folder, no version such as 2.4.0, and does not start with oci://")
	}
	return download(ctx, strings.TrimSuffix(cmp.Or(r.ReleasesURL, ReleasesURL), "/"), flux.Tag(version))
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

func readFile(path string) (found, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return found{}, err
	}
	folders, err := unpack(packed)
	if err != nil {
		return found{}, err
	}
	label := filepath.Base(path) + " in " + filepath.Base(filepath.Dir(path))
	return found{folders: folders, label: label, digests: []string{digestOf(packed)}}, nil
}

// readFolder reads the folder of one release, or a Folder of them.
func readFolder(dir string) (found, error) {
	absolute, _ := filepath.Abs(dir) // Without it, only a hint of the version is lost.
	own, err := readRelease(dir)
	if err != nil {
		return found{}, err
	}
	f := found{folders: map[string]flux.Files{}, label: filepath.Base(absolute)}
	if len(own) > 0 {
		f.folders["."] = own
		return f, nil
	}
	versions, err := Folder(dir).Versions()
	if err != nil {
		return found{}, err
	}
	for _, version := range versions {
		if f.folders[version], err = Folder(dir).Files(version); err != nil {
			return found{}, err
		}
	}
	return f, nil
}

// download fetches a release's archive, and verifies it against the release's checksums.
func download(ctx context.Context, base, version string) (found, error) {
	sumsName := "flux_" + version[1:] + "_checksums.txt"
	sums, err := get(ctx, base+"/"+version+"/"+sumsName)
	if err != nil {
		return found{}, err
	}
	packed, err := get(ctx, base+"/"+version+"/"+archiveName)
	if err != nil {
		return found{}, err
	}
	f := found{label: version, digests: []string{digestOf(packed)}, verified: sumsName}
	listed := regexp.MustCompile(`(?m)^(\w+) +` + regexp.QuoteMeta(archiveName) + `\r?$`).FindSubmatch(sums)
	switch {
	case listed == nil:
		return f, fmt.Errorf("%s does not list %s, so it cannot be verified", sumsName, archiveName)
	case "sha256:"+string(listed[1]) != f.digests[0]:
		return f, fmt.Errorf("%s has the digest %s, but %s says %s", archiveName, f.digests[0], sumsName, listed[1])
	}
	if f.folders, err = unpack(packed); err != nil {
		return found{}, err
	}
	return f, nil
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", request.URL.Redacted(), response.Status)
	}
	return readAll(response.Body)
}

// pull reads the first layer of an artifact, as Flux does. The library verifies each part against its digest.
func pull(ctx context.Context, address string) (found, error) {
	ref, err := name.ParseReference(address)
	if err != nil {
		return found{}, err
	}
	artifact, err := remote.Image(ref, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return found{}, err
	}
	digest, _ := artifact.Digest() // The manifest has been read.
	layers, err := artifact.Layers()
	if err != nil {
		return found{}, err
	}
	if len(layers) == 0 {
		return found{}, errors.New("the artifact is empty")
	}
	packed, err := readLayer(layers[0])
	if err != nil {
		return found{}, err
	}
	tagged, _, _ := strings.Cut(address[strings.LastIndex(address, "/")+1:], "@")
	f := found{
		label:    tagged,
		digests:  []string{digest.String(), digestOf(packed)},
		verified: "the artifact's digest " + digest.String(),
	}
	if f.folders, err = unpack(packed); err != nil {
		return found{}, err
	}
	return f, nil
}

func readLayer(layer v1.Layer) ([]byte, error) {
	blob, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer func() { _ = blob.Close() }() // It was only read.
	return readAll(blob)
}

var versionInName = regexp.MustCompile(`(?:^|[^\d.])(2\.\d+\.\d+(?:-rc\.\d+)?)`)

func versionIn(name string) string {
	if match := versionInName.FindStringSubmatch(name); match != nil {
		return "v" + match[1]
	}
	return ""
}

func (f found) releases(r Request) (releases []Release, err error) {
	wanted := ""
	if r.Version != "" {
		version, err := flux.ParseVersion(r.Version)
		if err != nil {
			return nil, err
		}
		wanted = flux.Tag(version)
	}
	for _, folder := range slices.Sorted(maps.Keys(f.folders)) {
		version := versionIn(folder)
		if len(f.folders) == 1 {
			version = cmp.Or(version, versionIn(f.label), wanted)
		}
		files := f.folders[folder]
		if files["source-controller.yaml"] != "" && (wanted == "" || version == wanted) {
			releases = append(releases, Release{version, files, f.verified})
		}
	}
	if releases == nil {
		named := versionIn(f.label)
		if wanted != "" && named != "" && named != wanted {
			return nil, fmt.Errorf("its name says that it is %s, not %s", named, wanted)
		}
		return nil, fmt.Errorf("it does not hold the manifests of %s, which are source-controller.yaml, rbac.yaml and the other files of its %s",
			cmp.Or(wanted, "a release"), archiveName)
	}
	for i := range releases {
		if err := f.check(&releases[i], r.Digest); err != nil {
			return nil, err
		}
	}
	return releases, nil
}

func (f found) check(r *Release, digest string) error {
	if digest != "" {
		digests := append(slices.Clone(f.digests), r.Files.Digest())
		if !slices.Contains(digests, asDigest(digest)) {
			return fmt.Errorf("it has the digest %s, not %s", digests[0], digest)
		}
		r.Verified = "the digest that you gave"
	}
	if r.Version == "" {
		return errors.New("neither its name nor its manifests say which release it is; give that with --version")
	}
	if err := r.Files.Check(); err != nil {
		return fmt.Errorf("release %s: %s", r.Version, err.Error())
	}
	return nil
}
