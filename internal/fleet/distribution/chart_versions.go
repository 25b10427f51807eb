package distribution

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// Versions are those of one chart, the newest first.
type Versions []*semver.Version

// parseVersions leaves out what is no version, and tags such as 1.16, which move.
func parseVersions(offered []string) (versions Versions) {
	for _, text := range offered {
		version, err := semver.NewVersion(text)
		if err == nil && strings.Count(text, ".") >= 2 {
			versions = append(versions, version)
		}
	}
	slices.SortStableFunc(versions, func(a, b *semver.Version) int { return b.Compare(a) })
	return versions
}

// Newest returns the newest version in a range. An empty range has all but prereleases.
func (v Versions) Newest(wanted string) (string, error) {
	allowed, err := ParseRange(cmp.Or(wanted, "*"))
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(v, allowed.Check); i >= 0 {
		return v[i].Original(), nil
	}
	const maxShown = 5
	var newest []string
	for _, version := range v[:min(len(v), maxShown)] {
		newest = append(newest, version.Original())
	}
	return "", fmt.Errorf("it has no version %s; the newest are: %s",
		cmp.Or(wanted, "but prereleases, which --version can name"), cmp.Or(strings.Join(newest, ", "), "none"))
}

// ParseRange reads a version or a range of versions, as Helm and Flux do.
func ParseRange(text string) (*semver.Constraints, error) {
	allowed, err := semver.NewConstraint(text)
	if err != nil {
		return nil, fmt.Errorf("%q is neither a version nor a range, such as 1.16.3 or ^1.16", text)
	}
	return allowed, nil
}

// choose returns the offered version that is wanted, or else the newest in that range.
func choose(offered []string, wanted string) (string, error) {
	if wanted != "" && slices.Contains(offered, wanted) {
		return wanted, nil
	}
	return parseVersions(offered).Newest(wanted)
}
