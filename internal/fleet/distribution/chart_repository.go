package distribution

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// index is as much of a repository's index.yaml as a pull needs.
type index struct {
	Entries map[string][]indexEntry `json:"entries"`
}

type indexEntry struct {
	Version string   `json:"version"`
	Digest  string   `json:"digest"`
	URLs    []string `json:"urls"`
}

type fetchedIndex struct {
	index
	err error
}

// repository is a chart in a Helm repository.
type repository struct {
	*site
	name    string
	indexes map[string]fetchedIndex
}

func (c *Charts) newRepository(address *url.URL, name string, access Access) (*repository, error) {
	s, err := newSite(address, access, func(added string) bool { return added == PublicURL(address) })
	if err != nil {
		return nil, err
	}
	if c.indexes == nil {
		c.indexes = map[string]fetchedIndex{}
	}
	return &repository{s, name, c.indexes}, nil
}

func (r *repository) entries(ctx context.Context) ([]indexEntry, error) {
	key := r.base.String()
	fetched, known := r.indexes[key]
	if !known {
		fetched.index, fetched.err = r.fetchIndex(ctx)
		r.indexes[key] = fetched
	}
	if fetched.err != nil {
		return nil, fetched.err
	}
	entries := fetched.Entries[r.name]
	if entries == nil && r.access.confinement != nil {
		return nil, ownError("the repository has no such chart")
	}
	if entries == nil {
		return nil, fmt.Errorf("the repository has no such chart%s", problem.Suggest(r.name, slices.Collect(maps.Keys(fetched.Entries))))
	}
	return entries, nil
}

func (r *repository) fetchIndex(ctx context.Context) (listed index, err error) {
	at := r.resolve(&url.URL{Path: "index.yaml"})
	text, err := r.get(ctx, at, nil)
	if err != nil {
		return listed, err
	}
	if r.access.confinement != nil && tree.EstimateNodes(string(text)) > document.MaxRequestNodes {
		return listed, ownErrorf("its index exceeds the limit of %d keys and values", document.MaxRequestNodes)
	}
	if json.Valid(text) {
		err = json.Unmarshal(text, &listed)
	} else {
		err = yaml.Unmarshal(text, &listed)
	}
	if err != nil || listed.Entries == nil {
		return listed, ownErrorf("%s is not the index of a Helm repository", PublicURL(at))
	}
	return listed, nil
}

// resolve completes a relative address. As in Helm, it gets the repository's query, which may be a token.
func (r *repository) resolve(address *url.URL) *url.URL {
	if address.IsAbs() {
		return address
	}
	resolved := r.base.JoinPath("/").ResolveReference(address)
	if resolved.Host == r.base.Host {
		resolved.RawQuery = cmp.Or(r.base.RawQuery, address.RawQuery)
	}
	return resolved
}

func (r *repository) versions(ctx context.Context) (versions []string, err error) {
	entries, err := r.entries(ctx)
	for _, entry := range entries {
		versions = append(versions, entry.Version)
	}
	return versions, err
}

func (r *repository) download(ctx context.Context, wanted string) (got chartDownload, err error) {
	offered, err := r.versions(ctx)
	if err != nil {
		return got, err
	}
	version, err := choose(offered, wanted)
	if err != nil && r.access.confinement != nil {
		return got, ownErrorf("it has no version %s", wanted)
	}
	if err != nil {
		return got, err
	}
	entries, _ := r.entries(ctx) // They have been fetched.
	entry := entries[slices.Index(offered, version)]
	got, err = r.downloadEntry(ctx, entry)
	if err != nil {
		return got, err
	}
	got.version = version
	if entry.Digest == "" {
		return got, nil
	}
	digest := digestOf(got.packed)
	if asDigest(entry.Digest) != digest && asDigest(entry.Digest) != got.artifact {
		return got, fmt.Errorf("version %s has the digest %s, but the repository's index says %s", version, digest, entry.Digest)
	}
	got.verified = "the repository's index"
	return got, nil
}

// downloadEntry takes an entry's first address, as Helm does.
func (r *repository) downloadEntry(ctx context.Context, entry indexEntry) (chartDownload, error) {
	if len(entry.URLs) == 0 {
		return chartDownload{}, ownError("the repository's index gives no address for it")
	}
	address, err := url.Parse(entry.URLs[0])
	if err != nil {
		return chartDownload{}, ownError("the repository's index gives an invalid address for it")
	}
	if address.Scheme != "oci" {
		return r.getArchive(ctx, r.resolve(address))
	}
	access := r.access
	if address.Host != r.base.Host {
		access.SkipVerify, access.PlainHTTP = false, false // The user's login for that host may be sent.
	}
	if address.Host != r.base.Host && !access.PassCredentials {
		access.Username, access.Password = "", ""
	}
	source, err := newRegistry(address, access)
	if err != nil {
		return chartDownload{}, fmt.Errorf("%s: %w", PublicURL(address), err)
	}
	if source.repository.Reference.Reference != "" {
		return source.download(ctx, "")
	}
	return source.download(ctx, entry.Version)
}

// archiveURL is a chart that is named by the address of its archive.
type archiveURL struct{ *site }

func newArchiveURL(address *url.URL, access Access) (archiveURL, error) {
	s, err := newSite(address, access, func(added string) bool { return strings.HasPrefix(PublicURL(address), added+"/") })
	return archiveURL{s}, err
}

func (archiveURL) versions(context.Context) ([]string, error) {
	return nil, errors.New("the address of an archive has no other versions")
}

func (a archiveURL) download(ctx context.Context, _ string) (chartDownload, error) {
	return a.getArchive(ctx, a.base)
}

func (s *site) getArchive(ctx context.Context, address *url.URL) (chartDownload, error) {
	// Some servers declare a .tgz's own compression as an encoding, which Go would undo.
	header := http.Header{"Accept": {"application/gzip,application/octet-stream"}, "Accept-Encoding": {"identity"}}
	packed, err := s.get(ctx, address, header)
	return chartDownload{packed: packed}, err
}
