package distribution

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// ChartRequest asks for a Helm chart.
type ChartRequest struct {
	// Chart is a name in Repository. Without that it is oci://REGISTRY/PATH, perhaps with a tag or a digest;
	// the URL of an archive; or REPOSITORY/NAME, for a repository that helm repo add has named.
	Chart, Repository string
	// Version is a version or a range. If it is empty, it means the newest that is not a prerelease.
	Version string
	// Digest is the expected digest of the archive, or of the OCI artifact.
	Digest string
	Access
}

// PulledChart is a chart that has been fetched and checked.
type PulledChart struct {
	*chart.Chart
	Packed []byte
	// Listed is the version as the source spells it.
	Listed string
	// Digest is the digest of Packed. Verified says what it was verified against, if anything.
	Digest, Verified string
}

// chartDownload is an archive as its source has it.
type chartDownload struct {
	packed  []byte
	version string
	// artifact is the digest of an OCI manifest.
	artifact, verified string
}

// chartSource has the versions of one chart.
type chartSource interface {
	versions(ctx context.Context) ([]string, error)
	// download takes a version or a range.
	download(ctx context.Context, wanted string) (chartDownload, error)
}

// Charts reads OCI registries and Helm repositories as the user. It downloads each repository's index once.
// The zero value is ready, and is not safe for concurrent use.
type Charts struct {
	// Confinement, if it is set, takes the place of all that belongs to the user.
	Confinement *Confinement

	indexes map[string]fetchedIndex
}

// Pull fetches a chart. No error has the credentials of a URL.
func (c *Charts) Pull(ctx context.Context, r ChartRequest) (*PulledChart, error) {
	pulled, err := c.pull(ctx, r)
	if err != nil {
		return nil, c.failure(ctx, "pull", r, err)
	}
	return pulled, nil
}

// Versions lists the versions of a chart, the newest first.
func (c *Charts) Versions(ctx context.Context, r ChartRequest) (Versions, error) {
	source, err := c.source(r)
	if err != nil {
		return nil, c.failure(ctx, "list the versions of", r, err)
	}
	offered, err := source.versions(ctx)
	if err != nil {
		return nil, c.failure(ctx, "list the versions of", r, err)
	}
	return parseVersions(offered), nil
}

func (c *Charts) pull(ctx context.Context, r ChartRequest) (*PulledChart, error) {
	source, err := c.source(r)
	if err != nil {
		return nil, err
	}
	got, err := source.download(ctx, r.Version)
	if err != nil {
		return nil, err
	}
	pulled := &PulledChart{Packed: got.packed, Listed: got.version, Digest: digestOf(got.packed), Verified: got.verified}
	if r.Digest != "" {
		wanted := asDigest(r.Digest)
		if wanted != pulled.Digest && wanted != got.artifact {
			return nil, fmt.Errorf("it has the digest %s, not %s", pulled.Digest, r.Digest)
		}
		pulled.Verified = "the digest that you gave"
	}
	loaded, problems := chart.Load(got.packed, "chart")
	if loaded == nil {
		return nil, problems.Errors()[0]
	}
	pulled.Chart = loaded
	return pulled, nil
}

func (c *Charts) source(r ChartRequest) (chartSource, error) {
	if c.Confinement != nil {
		return c.inRepository(r.Repository, r.Chart, Access{PlainHTTP: r.PlainHTTP, confinement: c.Confinement})
	}
	isURL := strings.Contains(r.Chart, "://")
	alias, name, hasAlias := strings.Cut(r.Chart, "/")
	switch {
	case r.Repository != "" && !isURL:
		return c.inRepository(r.Repository, r.Chart, r.Access)
	case r.Repository == "" && isURL:
		return atURL(r.Chart, r.Access)
	case r.Repository == "" && hasAlias:
		added, err := findHelmRepository(func(h helmRepository) bool { return h.Name == alias })
		if err != nil {
			return nil, err
		}
		if added != nil {
			return c.inRepository(added.URL, name, r.Access.or(added.Access))
		}
	}
	return nil, errors.New("give oci://REGISTRY/PATH alone, or a chart's name with --repo URL")
}

func (c *Charts) inRepository(repository, name string, access Access) (chartSource, error) {
	address, err := ParseRepository(repository)
	if err != nil {
		return nil, err
	}
	if address.Scheme == "oci" {
		return newRegistry(address.JoinPath(name), access)
	}
	return c.newRepository(address, name, access)
}

func atURL(text string, access Access) (chartSource, error) {
	address, err := ParseRepository(text)
	if err != nil {
		return nil, err
	}
	if address.Scheme == "oci" {
		return newRegistry(address, access)
	}
	return newArchiveURL(address, access)
}

// ParseRepository reads the URL of a repository or a registry. The error does not quote it, since it may hold a password.
func ParseRepository(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	switch {
	case err != nil || address.Host == "":
		return nil, errors.New("the address is not a URL such as https://charts.example.org or oci://registry.example.org/charts")
	case address.Scheme != "https" && address.Scheme != "http" && address.Scheme != "oci":
		return nil, errors.New("the address must start with https://, http:// or oci://")
	case address.User == nil && strings.Contains(text, "@") && !strings.Contains(text, "@sha256:") && address.Port() != "":
		return nil, errors.New("the address is ambiguous; write / in a password as %2F, and @ in a path as %40")
	}
	address.Path = strings.TrimRight(strings.TrimSuffix(address.Path, "/index.yaml"), "/")
	address.RawPath = strings.TrimRight(strings.TrimSuffix(address.RawPath, "/index.yaml"), "/")
	return address, nil
}

// PublicURL returns an address without the parts that may hold credentials: its user and its query.
func PublicURL(address *url.URL) string {
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}).String()
}

// urlInText matches a URL, and has groups for the parts that PublicURL keeps.
var urlInText = regexp.MustCompile(`(\w+://)(?:[^\s"/]*@)?([^\s"?]*)(?:\?[^\s"]*)?`)

// failure names the chart in an error, and takes the credentials out of each URL that a library has put into it.
func (c *Charts) failure(ctx context.Context, action string, r ChartRequest, err error) error {
	subject := r.Chart
	if strings.Contains(subject, "://") {
		subject = "the chart"
		if address, invalid := ParseRepository(r.Chart); invalid == nil {
			subject = PublicURL(address)
		}
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s %s: %w", action, subject, ctx.Err())
	}
	if c.Confinement != nil {
		err = withoutAnswer(err)
	}
	return fmt.Errorf("%s %s: %s", action, subject, urlInText.ReplaceAllString(err.Error(), "$1$2"))
}

func asDigest(text string) string {
	return "sha256:" + strings.TrimPrefix(strings.ToLower(text), "sha256:")
}
