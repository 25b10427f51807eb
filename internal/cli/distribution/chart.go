package distribution

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// ChartRequest asks for a Helm chart.
type ChartRequest struct {
	// Chart is oci://REGISTRY/PATH, perhaps with a tag or a digest; or else a name in Repository.
	Chart, Repository string
	// Version is a version or a range. If it is empty, it means the newest that is not a prerelease.
	Version string
	// Digest is the expected digest of the archive, or of the OCI artifact.
	Digest string
	// Without Username, a registry gets the credentials of docker login.
	Username, Password string
	PlainHTTP          bool
}

// PulledChart is a chart that has been fetched and checked.
type PulledChart struct {
	*chart.Chart
	Packed []byte
	// Digest is the digest of Packed. Verified says what it was verified against, if anything.
	Digest, Verified string
}

// chartDownload is an archive as its source has it.
type chartDownload struct {
	packed []byte
	// artifact is the digest of an OCI manifest.
	artifact, verified string
}

// PullChart fetches a chart from an OCI registry or a Helm repository.
func PullChart(ctx context.Context, r ChartRequest) (*PulledChart, error) {
	pulled, err := r.pull(ctx)
	if err != nil {
		return nil, fmt.Errorf("pull %s: %w", redacted(r.Chart), err)
	}
	return pulled, nil
}

func redacted(address string) string {
	parsed, err := url.Parse(address)
	if err == nil && parsed.User != nil {
		return parsed.Redacted()
	}
	return address
}

func (r ChartRequest) download(ctx context.Context) (chartDownload, error) {
	address, inRegistry := strings.CutPrefix(r.Chart, "oci://")
	switch {
	case inRegistry && r.Repository == "":
		return r.fromRegistry(ctx, address)
	case strings.HasPrefix(r.Repository, "oci://") && !inRegistry:
		return r.fromRegistry(ctx, strings.TrimSuffix(strings.TrimPrefix(r.Repository, "oci://"), "/")+"/"+r.Chart)
	case r.Repository != "" && !inRegistry:
		return r.fromRepository(ctx)
	}
	return chartDownload{}, errors.New("give oci://REGISTRY/PATH alone, or a chart's name with --repo URL")
}

func (r ChartRequest) pull(ctx context.Context) (*PulledChart, error) {
	got, err := r.download(ctx)
	if err != nil {
		return nil, err
	}
	pulled := &PulledChart{Packed: got.packed, Digest: digestOf(got.packed), Verified: got.verified}
	if r.Digest != "" {
		wanted := asDigest(r.Digest)
		if wanted != pulled.Digest && wanted != got.artifact {
			return nil, fmt.Errorf("it has the digest %s, not %s", pulled.Digest, r.Digest)
		}
		pulled.Verified = "the digest that you gave"
	}
	var problems v1.Problems
	pulled.Chart, problems = chart.Load(got.packed, "chart")
	if pulled.Chart == nil {
		return nil, errors.New(problems.Errors()[0].Error())
	}
	return pulled, nil
}

func asDigest(text string) string {
	return "sha256:" + strings.TrimPrefix(strings.ToLower(text), "sha256:")
}

// choose returns the offered version that is wanted, or else the newest in that range.
func choose(offered []string, wanted string) (string, error) {
	if slices.Contains(offered, wanted) {
		return wanted, nil
	}
	allowed, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return "", fmt.Errorf("%q is neither a version nor a range, such as 1.16.3 or ^1.16", wanted)
	}
	var versions []*semver.Version
	for _, text := range offered {
		version, err := semver.NewVersion(text)
		if err == nil && strings.Count(text, ".") >= 2 { // Shorter tags, such as 1.16, move.
			versions = append(versions, version)
		}
	}
	slices.SortFunc(versions, func(a, b *semver.Version) int { return b.Compare(a) })
	if i := slices.IndexFunc(versions, allowed.Check); i >= 0 {
		return versions[i].Original(), nil
	}
	const maxShown = 5
	var newest []string
	for _, version := range versions[:min(len(versions), maxShown)] {
		newest = append(newest, version.Original())
	}
	return "", fmt.Errorf("it has no version %s; the newest are: %s",
		cmp.Or(wanted, "but prereleases, which --version can name"), cmp.Or(strings.Join(newest, ", "), "none"))
}

// refused explains a 401 or a 403.
func (r ChartRequest) refused(err error) error {
	if r.Username != "" {
		return fmt.Errorf("%w; it does not let %s read this chart", err, r.Username)
	}
	return fmt.Errorf("%w; check the name, or sign in with --username and --password-stdin", err)
}
