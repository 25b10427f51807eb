package flux

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// Source holds the releases that have been imported: a server's database, or a folder.
type Source interface {
	Versions() ([]string, error)
	Files(version string) (Files, error)
}

// Library reads each release once, when it is first needed, and builds each
// distinct instance once. It is safe for concurrent use.
type Library struct {
	source   Source
	versions func() ([]*semver.Version, error)

	mutex         sync.Mutex
	releases      map[string]func() (release, error)
	installations map[string]func() (*installation, error)
}

// maxCached bounds a library's caches, for fleets in which every instance is different.
const maxCached = 64

// NewLibrary returns a library of a source's releases. A nil source has none.
func NewLibrary(source Source) *Library {
	return &Library{
		source:        source,
		releases:      map[string]func() (release, error){},
		installations: map[string]func() (*installation, error){},
		versions:      sync.OnceValues(func() ([]*semver.Version, error) { return sortedVersions(source) }),
	}
}

func sortedVersions(source Source) ([]*semver.Version, error) {
	if source == nil {
		return nil, nil
	}
	names, err := source.Versions()
	if err != nil {
		return nil, err
	}
	var versions []*semver.Version
	for _, name := range names {
		if version, err := ParseVersion(name); err == nil {
			versions = append(versions, version)
		}
	}
	slices.SortFunc(versions, (*semver.Version).Compare)
	return versions, nil
}

// once returns the cached result for a key. The first caller builds it while the others wait.
func once[T any](l *Library, kept map[string]func() (T, error), key string, build func() (T, error)) (T, error) {
	l.mutex.Lock()
	get := kept[key]
	if get == nil {
		if len(kept) >= maxCached {
			clear(kept)
		}
		get = sync.OnceValues(build)
		kept[key] = get
	}
	l.mutex.Unlock()
	return get()
}

func (l *Library) release(version *semver.Version) (release, error) {
	return once(l, l.releases, Tag(version), func() (r release, err error) {
		files, err := l.source.Files(Tag(version))
		if err == nil {
			r, err = files.parse()
		}
		if err != nil {
			return nil, fmt.Errorf("read Flux %s: %s", Tag(version), err.Error())
		}
		return r, nil
	})
}

// resolve keeps the pinned version while the instance's range is unchanged, and otherwise takes the newest match.
func (l *Library) resolve(wanted string, pin v1.FluxPin) (*semver.Version, error) {
	versions, err := l.versions()
	if err != nil {
		return nil, fmt.Errorf("list the releases of Flux: %w", err)
	}
	choice := wanted
	if pin.Range == wanted {
		choice = pin.Version
	}
	constraint, err := semver.NewConstraint(choice)
	if err != nil {
		return nil, err
	}
	var have []string
	for _, version := range slices.Backward(versions) {
		if constraint.Check(version) {
			return version, nil
		}
		have = append(have, Tag(version))
	}
	advice := "slipway flux import VERSION"
	if !isRange(choice) {
		advice = "slipway flux import " + strings.TrimLeft(choice, "= ")
	}
	imported := "none is imported"
	if have != nil {
		imported = "there are only " + strings.Join(have, ", ")
	}
	return nil, fmt.Errorf("no release of Flux matches %s: %s; run %s", problem.Quote(choice), imported, advice)
}

// isRange reports whether a version, as an instance writes it, is a range.
func isRange(wanted string) bool {
	_, err := ParseVersion(strings.TrimLeft(wanted, "= "))
	return err != nil
}

// MinorSteps returns by how many minor versions a cluster moves. It is 0 if either pin is empty.
func MinorSteps(from, to v1.FluxPin) int {
	was, err := ParseVersion(from.Version)
	if err != nil {
		return 0
	}
	is, err := ParseVersion(to.Version)
	if err != nil {
		return 0
	}
	return int(is.Minor()) - int(was.Minor())
}
