package plan

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
	"github.com/slipway-fleet/slipway/internal/model/redact"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
)

// CompareVersions compares two stored versions, as far as a function lets their texts be seen.
func CompareVersions(stored render.Stored, from, to v1.TemplateRef, visible func(v1.TemplateSpec) v1.TemplateSpec) (*v1.TemplateComparison, error) {
	var texts [2]string
	fleet := render.Prepare(&document.Set{}, stored, render.Environment{})
	for i, ref := range []v1.TemplateRef{from, to} {
		spec := visible(stored.Templates[ref].Spec)
		spec.Parameters = form.WithoutPasswords(spec.Parameters)
		spec.Groups = withChartsNamed(spec.Groups, stored.Templates[ref].Spec.Groups, fleet.Releases(ref))
		spec.Groups = withBinaryFilesNamed(spec.Groups)
		var err error
		if texts[i], err = tree.Documents(spec); err != nil {
			return nil, err
		}
	}
	return &v1.TemplateComparison{
		Breaking: redact.Value(fleet.Breaks(from, to)),
		Diff:     udiff.Unified(from.String(), to.String(), texts[0], texts[1]),
	}, nil
}

// withBinaryFilesNamed puts a digest in the place of each binary file of a kustomization.
func withBinaryFilesNamed(groups []v1.Group) []v1.Group {
	groups = slices.Clone(groups)
	for i, group := range groups {
		if group.Kustomize == nil {
			continue
		}
		named := *group.Kustomize
		named.BinaryFiles = map[string]string{}
		for path, text := range group.Kustomize.BinaryFiles {
			named.BinaryFiles[path] = "sha256:" + v1.FileDigest(text)
		}
		groups[i].Kustomize = &named
	}
	return groups
}

// withChartsNamed puts a line that a person can compare in the place of each archive, which it reads from the stored groups.
func withChartsNamed(groups, stored []v1.Group, releases []*render.Release) []v1.Group {
	groups = slices.Clone(groups)
	for _, release := range releases {
		i := slices.IndexFunc(stored, func(g v1.Group) bool { return g.Name == release.Group })
		packed, _ := stored[i].Chart.Packed() // It has been loaded.
		group := &groups[i]
		group.Chart = new(*group.Chart)
		group.Chart.Archive = fmt.Sprintf("%s %s (sha256:%x)", release.Name, release.Version, sha256.Sum256(packed))
	}
	return groups
}
