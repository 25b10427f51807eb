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
	// Digest is that of the archive, of the artifact or of the files.
	Digest      string
	ReleasesURL string
}

// Release is one that has been fetched and checked.
type Release struct {
	Version string
	Files   flux.Files
	// Verified tells what vouches for it, if anything does.
	Verified string
}

// found is what a source holds.
type found struct {
	// folders has the files of releases by where they lie, which may tell their versions. So may label.
	folders map[string]flux.Files
	label   string
	// digests name the source as a whole.
	digests  []string
	verified string
}

// Fetch returns the releases in a source.
func Fetch(ctx context.Context, r Request) ([]Release, error) {
	var f found
	info, err := os.Stat(r.From)
	switch version, notVersion := flux.ParseVersion(r.From); {
	case strings.HasPrefix(r.From, "oci://"):
		f, err = pull(ctx, strings.TrimPrefix(r.From, "oci://"))
	case err == nil && info.IsDir():
		f, err = readFolder(r.From)
	case err == nil:
		f, err = readFile(r.From)
	case notVersion == nil:
		f, err = download(ctx, strings.TrimSuffix(cmp.Or(r.ReleasesURL, ReleasesURL), "/"), flux.Tag(version))
	default:
		err = errors.New("it is no file or folder, no version such as 2.4.0, and does not start with oci://")
	}
	var releases []Release
	if err == nil {
		releases, err = f.releases(r)
	}
	if err != nil {
		return nil, fmt.Errorf("import %s: %w", r.From, err)
	}
	return releases, nil
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

func readFile(path string) (f found, err error) {
	packed, err := os.ReadFile(path)
	if err == nil {
		f.folders, err = unpack(packed)
	}
	f.label, f.digests = filepath.Base(path)+" in "+filepath.Base(filepath.Dir(path)), []string{digestOf(packed)}
	return f, err
}

// readFolder takes the folder of one release, or a Folder of them.
func readFolder(dir string) (found, error) {
	absolute, _ := filepath.Abs(dir) // Without it, only a hint of the version is lost.
	own, err := readRelease(dir)
	f := found{folders: map[string]flux.Files{}, label: filepath.Base(absolute)}
	if len(own) > 0 || err != nil {
		f.folders["."] = own
		return f, err
	}
	versions, err := Folder(dir).Versions()
	for i := 0; i < len(versions) && err == nil; i++ {
		f.folders[versions[i]], err = Folder(dir).Files(versions[i])
	}
	return f, err
}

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
	switch listed := regexp.MustCompile(`(?m)^(\w+) +` + regexp.QuoteMeta(archiveName) + `\r?$`).FindSubmatch(sums); {
	case listed == nil:
		return f, fmt.Errorf("%s does not list %s, so it cannot be verified", sumsName, archiveName)
	case "sha256:"+string(listed[1]) != f.digests[0]:
		return f, fmt.Errorf("%s has the digest %s, but %s says %s", archiveName, f.digests[0], sumsName, listed[1])
	}
	f.folders, err = unpack(packed)
	return f, err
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
		return nil, statusError{fmt.Errorf("%s answers %s", request.URL.Redacted(), response.Status), response.StatusCode}
	}
	return readAll(response.Body)
}

type statusError struct {
	error
	code int
}

// pull reads the first layer of an artifact, as Flux does. The library holds each part against its digest.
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
	if err != nil || len(layers) == 0 {
		return found{}, cmp.Or(err, errors.New("the artifact is empty"))
	}
	packed, err := readLayer(layers[0])
	if err != nil {
		return found{}, err
	}
	tagged, _, _ := strings.Cut(address[strings.LastIndex(address, "/")+1:], "@")
	f := found{label: tagged, digests: []string{digest.String(), digestOf(packed)}, verified: "the artifact's digest " + digest.String()}
	f.folders, err = unpack(packed)
	return f, err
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
		if files := f.folders[folder]; files["source-controller.yaml"] != "" && (wanted == "" || version == wanted) {
			releases = append(releases, Release{version, files, f.verified})
		}
	}
	if named := versionIn(f.label); releases == nil && wanted != "" && named != "" && named != wanted {
		return nil, fmt.Errorf("its name says that it is %s, not %s", named, wanted)
	} else if releases == nil {
		return nil, fmt.Errorf("it does not hold the manifests of %s, which are source-controller.yaml, rbac.yaml and the other files of its %s", cmp.Or(wanted, "a release"), archiveName)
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
		if r.Verified = "the digest that you gave"; !slices.Contains(digests, asDigest(digest)) {
			return fmt.Errorf("it has the digest %s, not %s", digests[0], digest)
		}
	}
	if r.Version == "" {
		return errors.New("neither its name nor its manifests say which release it is; give that with --version")
	}
	if err := r.Files.Check(); err != nil {
		return fmt.Errorf("release %s: %s", r.Version, err.Error())
	}
	return nil
}
