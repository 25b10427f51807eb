package distribution

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"
)

const (
	// chartLayer is the media type under which helm push stores an archive, and legacyChartLayer the one before Helm 3.7.
	chartLayer       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	legacyChartLayer = "application/tar+gzip"

	maxManifestBytes = 4 << 20
	maxManifests     = 32
)

var errNotInRegistry = ownError("the registry has no such chart or version")

// registry is a chart in an OCI registry. It is read with ORAS, as Helm reads it.
type registry struct {
	repository *remote.Repository
	access     Access
	// signedIn tells that credentials were found. unusable tells why saved ones could not be read.
	signedIn bool
	unusable error
}

func newRegistry(address *url.URL, access Access) (*registry, error) {
	repository, err := remote.NewRepository(address.Host + "/" + toTag(strings.TrimPrefix(address.Path, "/")))
	if err != nil {
		return nil, ownError("the address must be oci://REGISTRY/PATH, in lower case")
	}
	if access.confinement != nil {
		access = access.confinement.access(address, access.PlainHTTP)
	}
	transport, err := access.transport()
	if err != nil {
		return nil, err
	}
	r := &registry{repository: repository, access: access.or(accessIn(address))}
	repository.PlainHTTP = access.PlainHTTP
	repository.Client = &auth.Client{
		Client:     &http.Client{Transport: retry.NewTransport(transport), CheckRedirect: registryRedirect},
		Cache:      auth.NewCache(),
		Credential: r.credential,
	}
	return r, nil
}

// registryRedirect keeps the login from every origin but the first. The library compares each only with the one before.
func registryRedirect(request *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errTooManyRedirects
	}
	if request.URL.Scheme != via[0].URL.Scheme || request.URL.Host != via[0].URL.Host {
		request.Header.Del("Authorization")
	}
	return nil
}

// toTag writes the + of a version as _, as Helm does, since a tag cannot hold it.
func toTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

func fromTag(tag string) string { return strings.ReplaceAll(tag, "_", "+") }

// credential never fails: a public chart needs none, whatever is wrong with the user's settings.
func (r *registry) credential(ctx context.Context, host string) (auth.Credential, error) {
	credential := auth.Credential{Username: r.access.Username, Password: r.access.Password}
	switch {
	case r.access.confinement != nil && host != r.repository.Reference.Host():
		return auth.EmptyCredential, nil
	case r.access.hasCredentials() || r.access.confinement != nil:
	case r.access.PlainHTTP && r.access.FromDocument && !isTrustedWithoutTLS(host):
		r.unusable = fmt.Errorf("a login is sent without TLS only to the hosts that %s lists", plainHostsVariable)
	default:
		credential, r.unusable = savedCredential(ctx, host)
	}
	r.signedIn = credential != auth.EmptyCredential
	return credential, nil
}

func (r *registry) versions(ctx context.Context) (versions []string, err error) {
	err = r.call(func() error {
		return r.repository.Tags(ctx, "", func(tags []string) error {
			for _, tag := range tags {
				versions = append(versions, fromTag(tag))
			}
			return nil
		})
	})
	return versions, err
}

func (r *registry) download(ctx context.Context, wanted string) (chartDownload, error) {
	if named := r.repository.Reference.Reference; named != "" {
		if wanted != "" && toTag(wanted) != named {
			return chartDownload{}, errors.New("give the version in the address or with --version, not both")
		}
		return r.read(ctx, named)
	}
	_, err := semver.NewVersion(wanted)
	isVersion := err == nil
	if isVersion { // Some registries do not list their tags.
		got, err := r.read(ctx, toTag(wanted))
		if !errors.Is(err, errNotInRegistry) {
			return got, err
		}
	}
	offered, err := r.versions(ctx)
	switch {
	case err != nil && isVersion:
		return chartDownload{}, errNotInRegistry
	case err != nil:
		return chartDownload{}, fmt.Errorf("list its versions, which an exact version does not need: %w", err)
	}
	version, err := choose(offered, wanted)
	if err != nil {
		return chartDownload{}, err
	}
	return r.read(ctx, toTag(version))
}

// read fetches the artifact with a tag or a digest. The library verifies each part against its digest.
func (r *registry) read(ctx context.Context, reference string) (got chartDownload, err error) {
	err = r.call(func() error {
		root, manifest, err := r.manifest(ctx, reference)
		if err != nil {
			return err
		}
		layer, err := r.findChart(ctx, manifest)
		if err != nil {
			return err
		}
		if layer.Size > r.access.maxBytes() {
			return ownErrorf("it exceeds the limit of %d MiB", r.access.maxBytes()>>20)
		}
		got = chartDownload{version: fromTag(reference), artifact: root, verified: "the artifact's digest " + root}
		got.packed, err = content.FetchAll(ctx, r.repository.Blobs(), layer)
		return err
	})
	return got, err
}

// manifest is an artifact, or an index of artifacts.
type manifest struct {
	Layers    []ocispec.Descriptor `json:"layers"`
	Manifests []ocispec.Descriptor `json:"manifests"`
}

func (r *registry) manifest(ctx context.Context, reference string) (digest string, m manifest, err error) {
	descriptor, body, err := r.repository.FetchReference(ctx, reference)
	if err != nil {
		return "", m, err
	}
	defer func() { _ = body.Close() }() // It was only read.
	if descriptor.Size > maxManifestBytes {
		return "", m, fmt.Errorf("its manifest exceeds the limit of %d MiB", maxManifestBytes>>20)
	}
	text, err := content.ReadAll(body, descriptor)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil {
		return "", m, fmt.Errorf("read its manifest: %w", err)
	}
	return descriptor.Digest.String(), m, nil
}

func (r *registry) findChart(ctx context.Context, root manifest) (ocispec.Descriptor, error) {
	layers := root.Layers
	for _, listed := range root.Manifests[:min(len(root.Manifests), maxManifests)] {
		_, child, err := r.manifest(ctx, listed.Digest.String())
		if err != nil {
			return ocispec.Descriptor{}, err
		}
		layers = append(layers, child.Layers...)
	}
	for _, layer := range layers {
		if layer.MediaType == chartLayer || layer.MediaType == legacyChartLayer {
			return layer, nil
		}
	}
	return ocispec.Descriptor{}, ownError("the artifact is not a Helm chart")
}

// call runs requests, and replaces a registry's most common errors with plainer ones. A registry on loopback needs no TLS.
func (r *registry) call(requests func() error) error {
	err := requests()
	if errors.Is(err, http.ErrSchemeMismatch) && isLoopback(r.repository.Reference.Registry) {
		r.repository.PlainHTTP = true
		err = requests()
	}
	status := 0
	if answer, answered := errors.AsType[*errcode.ErrorResponse](err); answered {
		status = answer.StatusCode
	}
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return ownError("the registry has no TLS; allow that with plainHTTP: true in the chart, or with --plain-http")
	case errors.Is(err, errdef.ErrNotFound) || status == http.StatusNotFound:
		return errNotInRegistry
	case !errors.Is(err, auth.ErrBasicCredentialNotFound) && status != http.StatusUnauthorized && status != http.StatusForbidden:
		return err
	case r.access.confinement != nil:
		return ownErrorf("the registry refuses access; %s", loginAdvice(r.signedIn))
	case r.signedIn:
		return errors.New("the registry refuses access with your credentials; check them, and the chart's name")
	case r.unusable != nil:
		return fmt.Errorf("the registry refuses access, and %w", r.unusable)
	}
	return fmt.Errorf("the registry refuses access; check the name, or sign in with helm registry login %s", r.repository.Reference.Registry)
}

// plainHostsVariable lists registries as HOST or HOST:PORT, between commas.
const plainHostsVariable = "SLIPWAY_PLAIN_HTTP_HOSTS"

func isTrustedWithoutTLS(host string) bool {
	return isLoopback(host) || slices.Contains(strings.Split(os.Getenv(plainHostsVariable), ","), host)
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}
