package flux

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// MaxReleaseBytes bounds the files of one release. Real ones are under 1 MiB.
const MaxReleaseBytes = 16 << 20

// Files is what a release's manifests.tar.gz holds: text by file name.
type Files map[string]string

// FileNames lists the files that a release may have.
func FileNames() (names []string) {
	for _, part := range append(knownComponents(), "rbac", "policies") {
		names = append(names, part+".yaml")
	}
	return names
}

// Digest identifies the files, however they were packed. It is the SHA-256 of what sha256sum prints for them.
func (f Files) Digest() string {
	sums := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(sums, "%x  %s\n", sha256.Sum256([]byte(f[name])), name)
	}
	return fmt.Sprintf("sha256:%x", sums.Sum(nil))
}

// Check refuses files that are not those of a release.
func (f Files) Check() error {
	_, err := f.parse()
	return err
}

// ParseVersion reads one version of Flux, with or without its v.
func ParseVersion(text string) (*semver.Version, error) {
	version, err := semver.StrictNewVersion(strings.TrimPrefix(text, "v"))
	if err != nil || version.Major() != 2 || version.Metadata() != "" {
		return nil, fmt.Errorf("%s is not a version of Flux 2, such as 2.4.0", problem.Quote(text))
	}
	return version, nil
}

// Tag returns a version as Flux writes it.
func Tag(version *semver.Version) string { return "v" + version.String() }

// Compare orders two versions that Tag has written.
func Compare(a, b string) int { return semver.MustParse(a).Compare(semver.MustParse(b)) }

// release holds the objects of each file, by its name without .yaml.
type release map[string][]*v1.Node

func (f Files) parse() (release, error) {
	r := release{}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(f)) {
		size += len(f[name])
		if size > MaxReleaseBytes {
			return nil, fmt.Errorf("it exceeds the limit of %d MiB", MaxReleaseBytes>>20)
		}
		if !slices.Contains(FileNames(), name) {
			return nil, fmt.Errorf("%s is no file of a release", problem.Quote(name))
		}
		objects, problems := engine.Objects(name, []byte(f[name]))
		if problems != nil {
			return nil, problems[0]
		}
		for _, object := range objects {
			if object.TextOf("kind") == "" || nameOf(object) == "" {
				return nil, v1.NewProblem(object.At, "", "an object needs a kind and a name")
			}
		}
		part := strings.TrimSuffix(name, ".yaml")
		r[part] = objects
		if slices.Contains(knownComponents(), part) && !slices.ContainsFunc(r[part], isController) {
			return nil, fmt.Errorf("%s has no Deployment with a container; it may be cut short", name)
		}
	}
	for _, part := range []string{source, kustomize, helm, notification, "rbac", "policies"} {
		if r[part] == nil {
			return nil, fmt.Errorf("it lacks %s.yaml", part)
		}
	}
	return r, nil
}

func nameOf(object *v1.Node) string { return object.TextOf("metadata", "name") }

func isController(object *v1.Node) bool {
	return object.TextOf("kind") == "Deployment" && manager(object).TextOf("image") != ""
}

// manager returns the container of a controller's Deployment.
func manager(deployment *v1.Node) *v1.Node {
	for _, container := range deployment.Get("spec", "template", "spec", "containers").Children() {
		if container.TextOf("name") == "manager" {
			return container
		}
	}
	return nil
}

// apiVersion returns the storage version of a kind in the release.
func (r release) apiVersion(component, kind string) string {
	for _, crd := range r[component] {
		for _, version := range crd.Get("spec", "versions").Children() {
			if crd.TextOf("spec", "names", "kind") == kind && version.TextOf("storage") == "true" {
				return crd.TextOf("spec", "group") + "/" + version.TextOf("name")
			}
		}
	}
	return ""
}
