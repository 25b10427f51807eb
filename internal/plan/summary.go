package plan

import (
	"slices"

	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Summary is a plan as people see it. It holds no secret.
type Summary struct {
	ID string `json:"id"`
	// Unchanged counts the clusters whose objects stay as they are.
	Unchanged int       `json:"unchanged"`
	Blocked   []Blocked `json:"blocked"`
	Groups    []Group   `json:"groups"`

	Templates []string        `json:"templates,omitempty" doc:"The template versions that it publishes."`
	Breaking  []Breaking      `json:"breaking,omitempty" doc:"Those of them that not every cluster could move to."`
	Catalogs  []string        `json:"catalogs,omitempty" doc:"The catalogs that it creates or changes."`
	Records   []RecordChanges `json:"records,omitempty"`
	Policies  []string        `json:"policies,omitempty" doc:"The rollout policies that it creates or changes."`
	Edits     []Change        `json:"edits,omitempty" doc:"What changes in the policies, catalogs and records that exist; at most 1,000."`
	Cancels   []Cancellation  `json:"cancels,omitempty" doc:"What older plans wait to do, and the documents have gone back on."`
	Created   []string        `json:"created,omitempty" doc:"The clusters that are new."`
	SpecOnly  []string        `json:"specOnly,omitempty" doc:"The clusters whose spec changes, but none of their objects."`
	Unheld    []string        `json:"unheld,omitempty" doc:"The clusters that a restore has held, and that are released as the backup has them."`
	Manual    []string        `json:"manual,omitempty" doc:"The clusters that wait for approval of every change."`
	Notices   []Notice        `json:"notices,omitempty"`
	Adopted   []Ref           `json:"adopted,omitempty" doc:"What stays as it is, and is marked as its source has it."`
	Pruned    []Ref           `json:"pruned,omitempty" doc:"What has left its source, and is deleted. A cluster is only forgotten."`
}

// Blocked is a cluster that cannot take the change.
type Blocked struct {
	Cluster string       `json:"cluster"`
	Errors  problem.List `json:"errors"`
}

// Cancellation takes clusters that are as they should be out of an older plan.
type Cancellation struct {
	Plan     string   `json:"plan"`
	Clusters []string `json:"clusters,omitempty" doc:"Left out if all of the plan ends."`
}

// Notice is something about a change that its objects do not show, with the clusters that it holds for.
type Notice struct {
	render.Notice
	Clusters []string `json:"clusters"`
}

// Ref names a stored document.
type Ref struct {
	Kind Kind   `json:"kind" enum:"cluster,catalog,template,policy"`
	Name string `json:"name"`
}

func (r Ref) String() string { return string(r.Kind) + " " + r.Name }

// Kind is a kind of stored document.
type Kind string

// The kinds of stored document.
const (
	Cluster  Kind = "cluster"
	Catalog  Kind = "catalog"
	Template Kind = "template"
	Policy   Kind = "policy"
)

// Empty reports whether carrying out the plan would change nothing.
func (s *Summary) Empty() bool {
	return len(s.Groups)+len(s.Templates)+len(s.Catalogs)+len(s.Policies)+len(s.Created)+len(s.SpecOnly)+len(s.Adopted)+len(s.Pruned)+len(s.Cancels)+len(s.Unheld) == 0
}

// Errors returns the errors of all blocked clusters, each once.
func (s *Summary) Errors() problem.List { return ErrorsOf(s.Blocked) }

// ErrorsOf returns the errors of some clusters, each once.
func ErrorsOf(clusters []Blocked) (problems problem.List) {
	for _, blocked := range clusters {
		problems.Merge(blocked.Errors)
	}
	return problems.Sorted()
}

// NeedsApproval reports whether the plan must wait for someone to approve it.
func (s *Summary) NeedsApproval() bool { return len(s.Manual)+len(s.Pruned) > 0 || s.Destructive() }

// WhyItWaits gives the reason for NeedsApproval.
func (s *Summary) WhyItWaits() string {
	switch {
	case s.Destructive():
		return "it is destructive"
	case len(s.Pruned) > 0:
		return "it prunes " + problem.Count(len(s.Pruned), "document")
	}
	return "of the manual mode of " + problem.Names("cluster", s.Manual)
}

// Destructive reports whether any step of the plan is.
func (s *Summary) Destructive() bool {
	return slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Destructive })
}
