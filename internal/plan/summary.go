package plan

import (
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/render"
)

// Summary is a plan as people see it. It holds no secret.
type Summary struct {
	ID string `json:"id"`
	// Unchanged counts the clusters whose objects stay as they are.
	Unchanged int       `json:"unchanged"`
	Blocked   []Blocked `json:"blocked"`
	Groups    []Group   `json:"groups"`

	Declared  []Declared `json:"declared,omitempty" doc:"What the clusters' documents change: versions, charts, values and labels."`
	Additions []Change   `json:"additions,omitempty" doc:"The content of the policies, profiles, Secrets and catalogs that are new."`
	Review    *Review    `json:"review,omitempty" doc:"The plan in the order in which to read it. It is worked out when the plan is read, and left out in lists."`

	Templates []string        `json:"templates,omitempty" doc:"The template versions that it publishes."`
	Breaking  []Breaking      `json:"breaking,omitempty" doc:"Those of them that not every cluster could move to."`
	Catalogs  []string        `json:"catalogs,omitempty" doc:"The catalogs that it creates or changes."`
	Records   []RecordChanges `json:"records,omitempty"`
	Policies  []string        `json:"policies,omitempty" doc:"The rollout policies that it creates or changes."`
	Profiles  []string        `json:"profiles,omitempty" doc:"The profiles that it creates or changes."`
	Secrets   []string        `json:"secrets,omitempty" doc:"The Secrets of profiles that it creates or changes."`
	Steps     []Steps         `json:"steps,omitempty" doc:"What a driver will do to machines."`
	Mends     bool            `json:"mends,omitempty" doc:"A check has raised it, to mend machines."`
	Edits     []Change        `json:"edits,omitempty" doc:"What changes in the policies, profiles, catalogs and records that exist; at most 1,000."`
	Cancels   []Cancellation  `json:"cancels,omitempty" doc:"What older plans wait to do, and the documents have gone back on."`
	Created   []string        `json:"created,omitempty" doc:"The clusters that are new."`
	SpecOnly  []string        `json:"specOnly,omitempty" doc:"The clusters whose spec changes, but none of their objects."`
	Unheld    []string        `json:"unheld,omitempty" doc:"The clusters that a restore has held, and that are released as the backup has them."`
	Manual    []string        `json:"manual,omitempty" doc:"The clusters that wait for approval of every change."`
	Notices   []Notice        `json:"notices,omitempty"`
	Adopted   []Ref           `json:"adopted,omitempty" doc:"What stays as it is, and is marked as its source has it."`
	Pruned    []Ref           `json:"pruned,omitempty" doc:"What has left its source, and is deleted. A cluster is only forgotten."`
	Destroys  []string        `json:"destroys,omitempty" doc:"The clusters that it destroys."`
	Takeovers []Takeover      `json:"takeovers,omitempty" doc:"The live objects that it takes from other tools. Its groups have their differences."`

	Overwrites     []string `json:"overwrites,omitempty" doc:"The clusters in which it may replace generated values that a restore has lost. Its notices name the values."`
	ApprovalReason string   `json:"approvalReason,omitempty" doc:"Why it waits for approval, if that is because of generated values."`
}

// Takeover is the objects that one tool manages in a cluster, and that would change when Slipway adopts them.
type Takeover struct {
	Cluster  string        `json:"cluster"`
	From     string        `json:"from" doc:"Who manages them now, such as a Helm release."`
	Objects  []revision.ID `json:"objects"`
	Restarts []revision.ID `json:"restarts,omitempty" doc:"Those whose pods restart, because their template changes."`
}

// Blocked is a cluster that cannot take the change.
type Blocked struct {
	Cluster string       `json:"cluster"`
	Errors  problem.List `json:"errors"`
}

// Steps are what happens to the machines of some clusters, in order.
type Steps struct {
	Clusters []string `json:"clusters"`
	Steps    []string `json:"steps"`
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
	Kind Kind   `json:"kind" enum:"cluster,catalog,template,policy,profile,secret"`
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
	Profile  Kind = "profile"
	Secret   Kind = "secret"
)

// Kinds returns all of them. Each may be the last user of those after it.
func Kinds() []Kind { return []Kind{Cluster, Template, Catalog, Profile, Secret, Policy} }

// RefOf names a document that is stored whole.
func RefOf(doc document.Whole) Ref {
	return Ref{map[string]Kind{"RolloutPolicy": Policy, "ClusterProfile": Profile, "Secret": Secret}[doc.Head().Kind], doc.Head().Metadata.Name}
}

// Find returns the last of some documents that a Ref names, or nil.
func (r Ref) Find(documents []document.Whole) document.Whole {
	for _, doc := range slices.Backward(documents) {
		if RefOf(doc) == r {
			return doc
		}
	}
	return nil
}

// Saved names the policies, profiles and Secrets that the plan creates or changes.
func (s *Summary) Saved() (refs []Ref) {
	for _, kind := range Kinds() {
		for _, name := range map[Kind][]string{Policy: s.Policies, Profile: s.Profiles, Secret: s.Secrets}[kind] {
			refs = append(refs, Ref{kind, name})
		}
	}
	return refs
}

// Empty reports whether carrying out the plan would change nothing.
func (s *Summary) Empty() bool {
	return len(s.Groups)+len(s.Templates)+len(s.Catalogs)+len(s.Saved())+len(s.Steps)+len(s.Created)+len(s.SpecOnly)+len(s.Adopted)+len(s.Pruned)+len(s.Destroys)+len(s.Cancels)+len(s.Unheld) == 0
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
func (s *Summary) NeedsApproval() bool {
	return len(s.Manual)+len(s.Pruned)+len(s.Takeovers)+len(s.Overwrites) > 0 || s.Mends || s.ApprovalReason != "" || s.Destructive()
}

// WhyItWaits gives the reason for NeedsApproval.
func (s *Summary) WhyItWaits() string {
	switch {
	case len(s.Destroys) > 0:
		return "it destroys " + problem.Names("cluster", s.Destroys)
	case s.Destructive():
		return "it is destructive"
	case len(s.Overwrites) > 0:
		return "it may replace generated values that a restore has lost, in " + problem.Names("cluster", s.Overwrites)
	case len(s.Takeovers) > 0:
		return "it takes objects over from other tools"
	case s.ApprovalReason != "":
		return s.ApprovalReason
	case s.Mends:
		return "it mends machines, which nobody has asked for"
	case len(s.Pruned) > 0:
		return "it prunes " + problem.Count(len(s.Pruned), "document")
	}
	return "of the manual mode of " + problem.Names("cluster", s.Manual)
}

// Destructive reports whether any step of the plan is.
func (s *Summary) Destructive() bool {
	return len(s.Destroys) > 0 || slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Destructive })
}
