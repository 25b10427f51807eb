package distribution

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// chartLayer is the media type under which helm push stores an archive.
const chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

// fromRegistry pulls a chart from an OCI registry. The library verifies each part against its digest.
func (r ChartRequest) fromRegistry(ctx context.Context, address string) (chartDownload, error) {
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
	if r.Username != "" {
		options[1] = remote.WithAuth(&authn.Basic{Username: r.Username, Password: r.Password})
	}
	ref, err := r.reference(address, options)
	if err != nil {
		return chartDownload{}, r.explain(err)
	}
	got, err := readArtifact(ref, options)
	if err != nil {
		return chartDownload{}, r.explain(err)
	}
	return got, nil
}

// explain replaces a registry's most common errors with plainer ones.
func (r ChartRequest) explain(err error) error {
	answer, answered := errors.AsType[*transport.Error](err)
	if !answered {
		return err
	}
	switch answer.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return r.refused(errors.New("the registry refuses access"))
	case http.StatusNotFound:
		return errors.New("the registry has no such chart or version")
	}
	return err
}

// reference completes an address that has no tag or digest. Helm writes the + of a version as _, which a tag can hold.
func (r ChartRequest) reference(address string, options []remote.Option) (name.Reference, error) {
	var insecure []name.Option
	if r.PlainHTTP {
		insecure = append(insecure, name.Insecure)
	}
	if strings.ContainsAny(address[strings.LastIndex(address, "/")+1:], ":@") && strings.Contains(address, "/") {
		if r.Version != "" {
			return nil, errors.New("give the version in the address or with --version, not both")
		}
		return name.ParseReference(strings.ReplaceAll(address, "+", "_"), insecure...)
	}
	repository, err := name.NewRepository(address, append(insecure, name.StrictValidation)...)
	if err != nil {
		return nil, errors.New("the address must be oci://REGISTRY/PATH, in lower case")
	}
	tags, err := remote.List(repository, options...)
	if err != nil {
		return nil, err
	}
	for i := range tags {
		tags[i] = strings.ReplaceAll(tags[i], "_", "+")
	}
	version, err := choose(tags, r.Version)
	if err != nil {
		return nil, err
	}
	return repository.Tag(strings.ReplaceAll(version, "+", "_")), nil
}

func readArtifact(ref name.Reference, options []remote.Option) (got chartDownload, err error) {
	artifact, err := remote.Image(ref, options...)
	if err != nil {
		return got, err
	}
	manifest, err := artifact.Manifest()
	if err != nil {
		return got, err
	}
	i := slices.IndexFunc(manifest.Layers, func(layer v1.Descriptor) bool { return layer.MediaType == chartLayer })
	if i < 0 {
		return got, errors.New("the artifact is not a Helm chart")
	}
	layer, err := remote.Layer(ref.Context().Digest(manifest.Layers[i].Digest.String()), options...)
	if err != nil {
		return got, err
	}
	digest, _ := artifact.Digest() // The manifest has been read.
	got.artifact = digest.String()
	got.verified = "the artifact's digest " + digest.String()
	if got.packed, err = readLayer(layer); err != nil {
		return got, err
	}
	return got, nil
}

func readLayer(layer v1.Layer) ([]byte, error) {
	blob, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer func() { _ = blob.Close() }() // It was only read.
	return readAll(blob)
}
