package fleet

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/crypto/generate"
	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/server/auth"
	"github.com/slipway-fleet/slipway/internal/server/store"
)

// generate makes a generated value. A certificate's life starts by the fleet's clock.
func (f *Fleet) generate(request render.Request) (map[string]string, error) {
	request.Now = f.Now()
	return generate.Value(request)
}

// selectRotated turns a rotation by selector into one by names. Each cluster gets those of the keys that it has.
func (f *Fleet) selectRotated(ctx context.Context, request *v1.Change) error {
	rotation := request.RotateSelected
	if rotation == nil {
		return nil
	}
	if request.Rotate != nil || rotation.Selector == "" || len(rotation.Keys) == 0 {
		return refuse(ErrInvalid, "rotateSelected needs a selector and keys, and does not go with rotate")
	}
	selector, err := labels.Parse(rotation.Selector)
	if err != nil {
		return refuse(ErrInvalid, "invalid selector: %v", err)
	}
	clusters, err := query(ctx, f, auth.Read, func(tx *store.Tx) ([]*store.Cluster, error) {
		found, _, _, err := tx.SearchClusters(v1.ClusterSearch{}, selector, nil, math.MaxInt32-1)
		return found, err
	})
	if err != nil {
		return fmt.Errorf("find the clusters that match %s: %w", selector, err)
	}
	request.Rotate = map[string][]string{}
	for _, key := range rotation.Keys {
		found := false
		for _, c := range clusters {
			if c.Spec.CanRotate(key) {
				request.Rotate[c.Spec.Name], found = append(request.Rotate[c.Spec.Name], key), true
			}
		}
		if !found {
			return refuse(ErrNotFound, "no cluster that matches %s has the generated value %s; see slipway describe cluster", selector, problem.Quote(key))
		}
	}
	return nil
}

func onlyRotates(r v1.Change) bool {
	return r.Rotate != nil && len(r.Documents)+len(r.Files) == 0 && r.Upgrade == nil && r.Refresh == nil && r.Flux == nil && r.Source == ""
}

// baselineFor returns what a request's plan is compared with.
func (s *snapshot) baselineFor(ctx context.Context, request v1.Change, prepared *render.Fleet) (plan.Baseline, error) {
	if !onlyRotates(request) {
		return s, nil
	}
	return rotation{s}, s.fleet.read(ctx, auth.Read, func(tx *store.Tx) (err error) {
		for _, c := range prepared.Clusters {
			if c.Claims, err = tx.Held(c.Spec.Name); err != nil {
				return fmt.Errorf("read the claims of cluster %s: %w", c.Spec.Name, err)
			}
			s.keepKubernetes(c.Spec.Name)
		}
		return nil
	})
}

// keepKubernetes has a cluster's charts rendered for the version that they were, whatever its agent has reported since.
func (s *snapshot) keepKubernetes(name string) {
	reported := s.Reported[name]
	if reported.Kubernetes == "" { // No agent has called.
		return
	}
	reported.Kubernetes = s.Clusters[name].RenderedFor
	s.Reported[name] = reported
}

// rotation is the baseline of a plan that changes generated values and nothing else. A new render also has the
// edits of records and profiles that the cluster has not been given yet, so only the values' effect is taken from it.
type rotation struct{ *snapshot }

// Compare implements plan.Baseline. It narrows the next revision and the cluster's spec in place.
func (r rotation) Compare(ctx context.Context, c *render.Cluster, next *revision.Revision) (*revision.Revision, string, error) {
	released, err := query(ctx, r.fleet, auth.Read, func(tx *store.Tx) (*revision.Revision, error) {
		return tx.Revision(r.clusters[c.Spec.Name].Revision)
	})
	if err != nil {
		return nil, "", fmt.Errorf("read the released revision: %w", err)
	}
	block := func(why any) error {
		const message = "its values cannot be rotated apart from a change that it has not been given yet (%v); apply the cluster first"
		return v1.Problems{v1.NewProblem(v1.Position{}, "", message, why)}.Of(c.Spec.Name)
	}
	unchanged, base := c.RenderUnchanged(ctx)
	if base == nil {
		return nil, "", block("it does not render as it is")
	}
	if !document.Same(unchanged.Generated, c.Prior.Generated) {
		return nil, "", block("that makes generated values too")
	}
	merged, err := released.Merge(base, next)
	if err != nil {
		return nil, "", block(err)
	}
	spec := *c.Prior
	spec.Generated, spec.Usage = c.Spec.Generated, c.Spec.Usage
	if unchanged.Machines == spec.Machines {
		spec.Machines = c.Spec.Machines
	} else if unchanged.Machines != c.Spec.Machines {
		return nil, "", block("both change its machines")
	}
	c.Spec, c.Advice, *next = spec, nil, *merged
	return r.snapshot.Compare(ctx, c, next)
}

// guardWholeCharts has a plan wait that replaces a chart's passwords along with its certificates.
func (d *draft) guardWholeCharts(rotate map[string][]string) {
	for _, part := range d.Parts {
		if i := slices.IndexFunc(rotate[part.Spec.Name], part.Spec.MixesCertificates); i >= 0 {
			key := rotate[part.Spec.Name][i]
			d.ApprovalReason = "it replaces all values of " + key + ", its passwords too"
			d.Warnings.Warn(v1.Position{}, "", "to rotate one value of %s, name it; slipway describe cluster %s lists them", key, part.Spec.Name)
			return
		}
	}
}

// showGenerated lists a cluster's generated values, without their content.
func showGenerated(spec *render.Spec) (shown []v1.GeneratedValue) {
	for _, v := range spec.Values() {
		value := v1.GeneratedValue{Key: v.Key, Kind: v.Kind}
		if v.Certificate != nil {
			value.ExpiresAt, value.RenewAt, value.CA = v.Certificate.NotAfter, v.RenewAt(), v.Certificate.IsCA
		}
		shown = append(shown, value)
	}
	return shown
}

func keyList(keys []string) string {
	const mostNamed = 3
	if len(keys) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(keys[:mostNamed], ", "), len(keys)-mostNamed)
	}
	return strings.Join(keys, ", ")
}
