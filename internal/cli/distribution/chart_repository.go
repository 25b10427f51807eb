package distribution

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// index is as much of a repository's index.yaml as a pull needs.
type index struct {
	Entries map[string][]struct {
		Version string   `json:"version"`
		Digest  string   `json:"digest"`
		URLs    []string `json:"urls"`
	} `json:"entries"`
}

func (r ChartRequest) fromRepository(ctx context.Context) (got chartDownload, err error) {
	base, err := url.Parse(r.Repository)
	if err != nil || base.Scheme != "https" && base.Scheme != "http" || base.Host == "" {
		return got, errors.New("--repo must be a URL that starts with https://, http:// or oci://")
	}
	if r.Username != "" {
		base.User = url.UserPassword(r.Username, r.Password)
	}
	base.Path = strings.TrimSuffix(base.Path, "/index.yaml")
	at := base.JoinPath("index.yaml")
	text, err := r.get(ctx, at)
	if err != nil {
		return got, err
	}
	var listed index
	if yaml.Unmarshal(text, &listed) != nil || listed.Entries == nil {
		return got, fmt.Errorf("%s is not the index of a Helm repository", at.Redacted())
	}
	entries := listed.Entries[r.Chart]
	if entries == nil {
		return got, fmt.Errorf("the repository has no such chart%s",
			problem.Suggest(r.Chart, slices.Collect(maps.Keys(listed.Entries))))
	}
	var versions []string
	for _, entry := range entries {
		versions = append(versions, entry.Version)
	}
	version, err := choose(versions, r.Version)
	if err != nil {
		return got, err
	}
	entry := entries[slices.Index(versions, version)]
	if got, err = r.fromIndex(ctx, at, entry.URLs); err != nil {
		return got, err
	}
	if entry.Digest == "" {
		return got, nil
	}
	digest := digestOf(got.packed)
	if asDigest(entry.Digest) != digest && asDigest(entry.Digest) != got.artifact {
		return got, fmt.Errorf("version %s has the digest %s, but the repository's index says %s",
			version, digest, entry.Digest)
	}
	got.verified = "the repository's index"
	return got, nil
}

// fromIndex downloads an entry's first address. Credentials are sent only to the repository's own host.
func (r ChartRequest) fromIndex(ctx context.Context, at *url.URL, addresses []string) (got chartDownload, err error) {
	if len(addresses) == 0 {
		return got, errors.New("the repository's index gives no address for it")
	}
	target, err := at.Parse(addresses[0])
	switch {
	case err != nil:
		return got, fmt.Errorf("the repository's index gives an invalid address: %w", err)
	case target.Scheme == "oci":
		return ChartRequest{PlainHTTP: r.PlainHTTP}.fromRegistry(ctx, target.Host+target.Path)
	case target.Scheme == at.Scheme && target.Host == at.Host:
		target.User = at.User
	}
	if got.packed, err = r.get(ctx, target); err != nil {
		return got, err
	}
	return got, nil
}

func (r ChartRequest) get(ctx context.Context, address *url.URL) ([]byte, error) {
	content, err := get(ctx, address.String())
	if err == nil {
		return content, nil
	}
	answer, ok := errors.AsType[statusError](err)
	if ok && (answer.code == http.StatusUnauthorized || answer.code == http.StatusForbidden) {
		return nil, r.refused(err)
	}
	return nil, err
}
