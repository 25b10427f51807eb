package v1

import "slices"

// PlanSummary is a plan as people see it. It holds no secret.
type PlanSummary struct {
	ID string `json:"id"`
	// Unchanged counts the clusters whose objects stay as they are.
	Unchanged int              `json:"unchanged"`
	Blocked   []BlockedCluster `json:"blocked"`
	Groups    []ChangeGroup    `json:"groups"`

	Declared  []PlanDeclaration `json:"declared,omitempty" doc:"What the clusters' documents change: versions, charts, values and labels."`
	Additions []ObjectChange    `json:"additions,omitempty" doc:"The content of the policies, profiles, Secrets and catalogs that are new."`
	Review    *Review           `json:"review,omitempty" doc:"The plan in the order in which to read it. It is worked out when the plan is read, and left out in lists."`

	Templates []string          `json:"templates,omitempty" doc:"The template versions that it publishes."`
	Breaking  []BreakingVersion `json:"breaking,omitempty" doc:"Those of them that not every cluster could move to."`
	Catalogs  []string          `json:"catalogs,omitempty" doc:"The catalogs that it creates or changes."`
	Records   []RecordChanges   `json:"records,omitempty"`
	Addons    []string          `json:"addons,omitempty" doc:"The Addon documents that it creates or changes."`
	Policies  []string          `json:"policies,omitempty" doc:"The rollout policies that it creates or changes."`
	Profiles  []string          `json:"profiles,omitempty" doc:"The profiles that it creates or changes."`
	Secrets   []string          `json:"secrets,omitempty" doc:"The Secrets of profiles that it creates or changes."`
	Sources   []string          `json:"sources,omitempty" doc:"The Git sources that it creates or changes."`
	Steps     []DriverSteps     `json:"steps,omitempty" doc:"What a driver will do to machines."`
	Repairs   bool              `json:"mends,omitempty" doc:"A check has raised it, to mend machines."`
	Edits     []ObjectChange    `json:"edits,omitempty" doc:"What changes in the policies, profiles, catalogs and records that exist; at most 1,000."`
	Cancels   []Cancellation    `json:"cancels,omitempty" doc:"What older plans wait to do, and the documents have gone back on."`
	Created   []string          `json:"created,omitempty" doc:"The clusters that are new."`
	SpecOnly  []string          `json:"specOnly,omitempty" doc:"The clusters whose spec changes, but none of their objects."`
	Unheld    []string          `json:"unheld,omitempty" doc:"The clusters that a restore has held, and that are released as the backup has them."`
	Manual    []string          `json:"manual,omitempty" doc:"The clusters that wait for approval of every change."`
	Notices   []PlanNotice      `json:"notices,omitempty"`
	Adopted   []DocumentRef     `json:"adopted,omitempty" doc:"What stays as it is, and is marked as its source has it."`
	Pruned    []DocumentRef     `json:"pruned,omitempty" doc:"What has left its source, and is deleted. A cluster is only forgotten."`
	Destroys  []string          `json:"destroys,omitempty" doc:"The clusters that it destroys."`
	Takeovers []PlanTakeover    `json:"takeovers,omitempty" doc:"The live objects that it takes from other tools. Its groups have their differences."`

	AddonChanges   []PlanAddon `json:"addonChanges,omitempty" doc:"The add-ons that come, change or go."`
	Overwrites     []string    `json:"overwrites,omitempty" doc:"The clusters in which it may replace generated values that a restore has lost. Its notices name the values."`
	ApprovalReason string      `json:"approvalReason,omitempty" doc:"Why it waits for approval, if that is because of generated values, of an add-on that goes, or of its commit."`
}

// GroupOf returns the group of a unit, as UnitName names it, or nil if none of its objects changes.
func (s *PlanSummary) GroupOf(unit string) *ChangeGroup {
	for i, group := range s.Groups {
		if slices.ContainsFunc(group.Clusters, func(cluster string) bool { return UnitName(cluster, group.Addon) == unit }) {
			return &s.Groups[i]
		}
	}
	return nil
}

// ChangesObjectsOf reports whether the plan changes an object of a unit.
func (s *PlanSummary) ChangesObjectsOf(unit string) bool { return s.GroupOf(unit) != nil }

// Saved names the add-ons, policies, profiles, Secrets and sources that the plan creates or changes.
func (s *PlanSummary) Saved() (refs []DocumentRef) {
	for _, info := range kinds {
		names := s.savedNames(info.Kind)
		if names == nil {
			continue
		}
		for _, name := range *names {
			refs = append(refs, DocumentRef{Kind: info.Kind, Name: name})
		}
	}
	return refs
}

// AddSaved records that the plan creates or changes a StoredDocument. It ignores other kinds.
func (s *PlanSummary) AddSaved(ref DocumentRef) {
	names := s.savedNames(ref.Kind)
	if names != nil {
		*names = append(*names, ref.Name)
	}
}

// savedNames returns the field that lists a kind of StoredDocument, and nil for any other kind.
func (s *PlanSummary) savedNames(kind Kind) *[]string {
	switch kind {
	case KindAddon:
		return &s.Addons
	case KindPolicy:
		return &s.Policies
	case KindProfile:
		return &s.Profiles
	case KindSecret:
		return &s.Secrets
	case KindSource:
		return &s.Sources
	default:
		return nil
	}
}

// Empty reports whether carrying out the plan would change nothing.
func (s *PlanSummary) Empty() bool {
	documents := len(s.Templates) + len(s.Catalogs) + len(s.Saved()) + len(s.Adopted) + len(s.Pruned)
	clusters := len(s.Groups) + len(s.Steps) + len(s.Created) + len(s.SpecOnly) + len(s.Destroys) + len(s.Unheld)
	return documents+clusters+len(s.AddonChanges)+len(s.Cancels) == 0
}

// Errors returns the errors of all blocked clusters, each once.
func (s *PlanSummary) Errors() Problems { return BlockedErrors(s.Blocked) }

// NeedsApproval reports whether the plan must wait for someone to approve it.
func (s *PlanSummary) NeedsApproval() bool {
	asks := len(s.Manual)+len(s.Pruned)+len(s.Takeovers)+len(s.Overwrites) > 0
	return asks || s.Repairs || s.ApprovalReason != "" || s.Destructive()
}

// Destructive reports whether any step of the plan is.
func (s *PlanSummary) Destructive() bool {
	return len(s.Destroys) > 0 || slices.ContainsFunc(s.Groups, func(g ChangeGroup) bool { return g.Destructive })
}

// PlanTakeover is the objects that one tool manages in a cluster, and that would change when Slipway adopts them.
type PlanTakeover struct {
	Cluster  string     `json:"cluster"`
	From     string     `json:"from" doc:"Who manages them now, such as a Helm release."`
	Objects  []ObjectID `json:"objects"`
	Restarts []ObjectID `json:"restarts,omitempty" doc:"Those whose pods restart, because their template changes."`
}

// BlockedCluster is a cluster that cannot take the change.
type BlockedCluster struct {
	Cluster string   `json:"cluster"`
	Addon   string   `json:"addon,omitempty" doc:"The add-on that cannot take it."`
	Errors  Problems `json:"errors"`
}

// Unit names what is blocked, as UnitName does.
func (b BlockedCluster) Unit() string { return UnitName(b.Cluster, b.Addon) }

// BlockedErrors returns the errors of some clusters, each once.
func BlockedErrors(clusters []BlockedCluster) (problems Problems) {
	for _, blocked := range clusters {
		problems.Merge(blocked.Errors)
	}
	return problems.Sorted()
}

// DriverSteps are what happens to the machines of some clusters, in order.
type DriverSteps struct {
	Clusters []string `json:"clusters"`
	Steps    []string `json:"steps"`
}

// Cancellation takes clusters that are as they should be out of an older plan.
type Cancellation struct {
	Plan     string   `json:"plan"`
	Clusters []string `json:"clusters,omitempty" doc:"Left out if all of the plan ends."`
}

// PlanNotice is something about a change that its objects do not show, with the clusters that it holds for.
type PlanNotice struct {
	Notice
	Clusters []string `json:"clusters"`
}

// RecordChanges names what a plan does to the records of one catalog.
type RecordChanges struct {
	Catalog  string              `json:"catalog"`
	Added    []string            `json:"added,omitempty"`
	Changed  []string            `json:"changed,omitempty"`
	Archived []string            `json:"archived,omitempty"`
	Samples  []map[string]string `json:"samples,omitempty" doc:"The values of the first 100 that are added, without their passwords."`
}

// BreakingVersion tells what stands between a new version and the clusters that are not on it.
type BreakingVersion struct {
	Template   string           `json:"template"`
	Changes    []string         `json:"changes,omitempty" doc:"What its form demands that the version before did not."`
	WouldBlock []BlockedCluster `json:"wouldBlock,omitempty" doc:"The clusters that could not move to it as they are. The plan does not move them."`
}

// PlanDeclaration is a change to the documents, with the clusters that it holds for.
type PlanDeclaration struct {
	Declaration
	Clusters []string `json:"clusters"`
}

// TemplateComparison tells how two versions of a template differ.
type TemplateComparison struct {
	Breaking []string `json:"breaking,omitempty" doc:"What the second version's form demands that the first did not."`
	Diff     string   `json:"diff" doc:"A unified diff of the two as YAML, with the defaults of passwords left out."`
}

// Notice is something about a change that its objects do not show.
type Notice struct {
	Kind    NoticeKind `json:"kind" enum:"defaultChanged,downgrade,templateChanged,valueDropped,specChanged,irreversible,advice,hiddenByPatch,move,lookup"`
	Message string     `json:"message"`
}

// NoticeKind tells notices apart for programs.
type NoticeKind string

// The kinds of notice.
const (
	NoticeDefaultChanged  NoticeKind = "defaultChanged"
	NoticeDowngrade       NoticeKind = "downgrade"
	NoticeTemplateChanged NoticeKind = "templateChanged"
	NoticeValueDropped    NoticeKind = "valueDropped"
	NoticeSpecChanged     NoticeKind = "specChanged"
	NoticeIrreversible    NoticeKind = "irreversible"
	NoticeAdvice          NoticeKind = "advice"
	NoticeHiddenByPatch   NoticeKind = "hiddenByPatch"
	NoticeMove            NoticeKind = "move"
	NoticeLookup          NoticeKind = "lookup"
)

// Declaration is one difference between what a cluster's documents said and what they say now.
type Declaration struct {
	Kind  DeclarationKind `json:"kind" enum:"template,chart,rename,value,label,setting"`
	Addon string          `json:"addon,omitempty" doc:"The add-on that it is about, in a plan that is not that add-on's own."`
	Name  string          `json:"name,omitempty"`
	// Before and After are JSON for a value, and plain text for the rest.
	Before string      `json:"before,omitempty" doc:"Left out if there was none."`
	After  string      `json:"after,omitempty" doc:"Left out if there is none any more."`
	Hidden bool        `json:"hidden,omitempty" doc:"It is or may hold a secret, so before and after are left out."`
	Origin ValueOrigin `json:"origin,omitempty" doc:"Who chose the value."`
	Note   string      `json:"note,omitempty"`
}

// Hide returns the declaration without its values.
func (d Declaration) Hide() Declaration {
	d.Before, d.After, d.Hidden = "", "", true
	return d
}

// DeclarationKind tells what a declaration is about.
type DeclarationKind string

// The kinds of declaration, in the order in which they are read.
const (
	DeclaredTemplate DeclarationKind = "template"
	DeclaredChart    DeclarationKind = "chart"
	DeclaredRename   DeclarationKind = "rename"
	DeclaredValue    DeclarationKind = "value"
	DeclaredLabel    DeclarationKind = "label"
	DeclaredSetting  DeclarationKind = "setting"
)
