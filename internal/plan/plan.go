// Package plan compares what clusters should become with what they are, and
// says what that takes: grouped differences, blocked clusters and destructive steps.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/slipway-fleet/slipway/internal/document"
	"github.com/slipway-fleet/slipway/internal/inventory"
	"github.com/slipway-fleet/slipway/internal/parallel"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/revision"
)

// Summary is a plan as people see it. It holds no secret.
type Summary struct {
	ID string `json:"id"`
	// Unchanged counts the clusters whose objects stay as they are.
	Unchanged int       `json:"unchanged"`
	Blocked   []Blocked `json:"blocked"`
	Groups    []Group   `json:"groups"`

	Templates []string `json:"templates,omitempty" doc:"The template versions that it publishes."`
	Catalogs  []string `json:"catalogs,omitempty" doc:"The catalogs that it creates or changes."`
	Created   []string `json:"created,omitempty" doc:"The clusters that are new."`
	SpecOnly  []string `json:"specOnly,omitempty" doc:"The clusters whose spec changes, but none of their objects."`
	Manual    []string `json:"manual,omitempty" doc:"The clusters that wait for approval of every change."`
}

// Blocked is a cluster that cannot take the change.
type Blocked struct {
	Cluster string       `json:"cluster"`
	Errors  problem.List `json:"errors"`
}

// Empty reports whether carrying out the plan would change nothing.
func (s *Summary) Empty() bool {
	return len(s.Groups)+len(s.Templates)+len(s.Catalogs)+len(s.Created)+len(s.SpecOnly) == 0
}

// Errors returns the errors of all blocked clusters, each once.
func (s *Summary) Errors() (problems problem.List) {
	for _, blocked := range s.Blocked {
		problems.Merge(blocked.Errors)
	}
	return problems.Sorted()
}

// NeedsApproval reports whether the plan must wait for someone to approve it.
func (s *Summary) NeedsApproval() bool { return len(s.Manual) > 0 || s.Destructive() }

// Destructive reports whether any step of the plan is.
func (s *Summary) Destructive() bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Destructive })
}

// Plan is a summary with all that carrying it out needs.
type Plan struct {
	Summary
	Publish []*document.Template
	Save    []*inventory.Catalog
	// Parts are the clusters that change, in name order.
	Parts []Part
	// Settled names the clusters that are as they should be already.
	Settled  []string
	Warnings problem.List
}

// Part is one cluster's share of a plan.
type Part struct {
	Spec   *render.Spec      `json:"spec"`
	Claims []inventory.Claim `json:"claims,omitempty"`
	// Revision is the digest of what was rendered. That is what is released, never a second render.
	Revision string           `json:"revision"`
	Grants   []revision.Grant `json:"grants,omitempty"`
}

// Baseline is the state that a plan starts from. It is used from many goroutines.
type Baseline interface {
	// Compare takes a cluster's next revision. It returns the one that the
	// cluster has, nil if it is new, and a name under which the next can be found again.
	Compare(ctx context.Context, cluster *render.Cluster, next *revision.Revision) (current *revision.Revision, digest string, err error)
}

type outcome struct {
	part     Part
	changes  []Change
	problems problem.List
	// changed tells that the spec or the revision differs, even if no object does.
	changed bool
	err     error
}

// Make renders every cluster of a fleet and compares it with the baseline. A
// cluster whose template or catalog has errors is blocked by them.
func Make(ctx context.Context, fleet *render.Fleet, baseline Baseline) (*Plan, error) {
	p := &Plan{Summary: Summary{Blocked: []Blocked{}}, Warnings: fleet.Problems().Warnings()}
	p.addDocuments(fleet)
	var groups grouping
	for c, result := range parallel.Map(fleet.Clusters, func(c *render.Cluster) outcome { return compare(ctx, c, baseline) }) {
		name := c.Spec.Name
		if err := cmp.Or(ctx.Err(), result.err); err != nil {
			return nil, fmt.Errorf("plan cluster %s: %w", name, err)
		}
		p.Warnings.Merge(result.problems.Warnings())
		switch {
		case result.problems.Failed():
			p.Blocked = append(p.Blocked, Blocked{name, result.problems.Errors()})
			continue
		case len(result.changes) > 0:
			groups.add(name, result.changes)
		case c.Prior != nil:
			if p.Unchanged++; !result.changed {
				p.Settled = append(p.Settled, name)
				continue
			}
			p.SpecOnly = append(p.SpecOnly, name)
		}
		p.Parts = append(p.Parts, result.part)
		if c.Prior == nil {
			p.Created = append(p.Created, name)
		}
		if c.Prior.Manual() || c.Spec.Manual() { // Leaving manual mode is itself a change that waits.
			p.Manual = append(p.Manual, name)
		}
	}
	p.Groups = groups.list()
	return p, nil
}

func (p *Plan) addDocuments(fleet *render.Fleet) {
	for _, v := range fleet.Templates {
		if ref := v.Document.Ref(); fleet.Stored.Templates[ref] == nil {
			p.Publish, p.Templates = append(p.Publish, v.Document), append(p.Templates, ref.String())
		}
	}
	for _, name := range fleet.CatalogNames {
		if stored, next := fleet.Stored.Catalogs[name], fleet.Catalogs[name]; stored == nil || !document.Same(stored.Contents, next.Contents) {
			p.Save, p.Catalogs = append(p.Save, next), append(p.Catalogs, name)
		}
	}
}

func compare(ctx context.Context, c *render.Cluster, baseline Baseline) outcome {
	if ctx.Err() != nil {
		return outcome{}
	}
	next, problems := c.Render(ctx)
	if next == nil {
		return outcome{problems: problems}
	}
	current, digest, err := baseline.Compare(ctx, c, next)
	if err != nil {
		return outcome{err: err}
	}
	result := outcome{part: Part{Spec: &c.Spec, Claims: c.Claims, Revision: digest}, problems: problems}
	result.changes = Diff(cmp.Or(current, &revision.Revision{}), next)
	result.changed = len(result.changes) > 0 || current == nil || !current.Equal(next) || !document.Same(c.Prior, &c.Spec)
	for _, change := range result.changes {
		if change.Destructive {
			result.part.Grants = append(result.part.Grants, revision.Grant{Action: change.Action, Object: change.ID})
		} else if change.spared {
			result.part.Grants = append(result.part.Grants, revision.Grant{Action: revision.Keep, Object: change.ID})
		}
	}
	return result
}
