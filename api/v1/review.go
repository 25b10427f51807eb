package v1

import "slices"

// Review is a plan in the order in which to read it: what was declared, then each kind of risk, then the noise, folded.
// The terminal, Markdown and the console all lay it out. The changes and fields of the groups that it tells of are marked as folded.
type Review struct {
	Sections []ReviewSection `json:"sections"`
	Scopes   [][]string      `json:"scopes" doc:"The sets of clusters that entries refer to. The first is all that the plan changes. None has a cluster that has left the plan."`
}

// Section returns the one of a kind, which is empty if the review has none.
func (r *Review) Section(kind SectionKind) ReviewSection {
	i := slices.IndexFunc(r.Sections, func(s ReviewSection) bool { return s.Kind == kind })
	if i >= 0 {
		return r.Sections[i]
	}
	return ReviewSection{Kind: kind}
}

// ReviewSection is the entries of one kind.
type ReviewSection struct {
	Kind    SectionKind   `json:"kind" enum:"addons,declared,destructive,deleted,patches,secrets,lookups,rbac,admission,network,privileges,images,restarts,notes,crds,created,repeated"`
	Title   string        `json:"title"`
	Entries []ReviewEntry `json:"entries"`
	More    string        `json:"more,omitempty" doc:"Counts the extra entries."`
}

// SectionKind tells sections apart for programs.
type SectionKind string

// ReviewEntry is what there is to say of one subject, in some clusters.
type ReviewEntry struct {
	Action  Action       `json:"action,omitempty" enum:"create,update,replace,delete,abandon,run,skip" doc:"What happens to the subject, if that is an object."`
	Subject string       `json:"subject"`
	Items   []ReviewItem `json:"items,omitempty"`
	Details []string     `json:"details,omitempty" doc:"What is shown only on request."`
	Scope   int          `json:"scope" doc:"The index of its clusters in scopes."`
	Severe  bool         `json:"severe,omitempty"`
	Extra   bool         `json:"extra,omitempty" doc:"It is only counted, until someone asks for all."`
}

// ReviewItem is one statement of an entry, such as a rule that a role gains.
type ReviewItem struct {
	Text   string `json:"text"`
	Severe bool   `json:"severe,omitempty"`
}

// The sections, in their order.
const (
	SectionAddons      SectionKind = "addons"
	SectionDeclared    SectionKind = "declared"
	SectionDestructive SectionKind = "destructive"
	SectionDeleted     SectionKind = "deleted"
	SectionPatches     SectionKind = "patches"
	SectionSecrets     SectionKind = "secrets"
	SectionLookups     SectionKind = "lookups"
	SectionRBAC        SectionKind = "rbac"
	SectionAdmission   SectionKind = "admission"
	SectionNetwork     SectionKind = "network"
	SectionPrivileges  SectionKind = "privileges"
	SectionImages      SectionKind = "images"
	SectionRestarts    SectionKind = "restarts"
	SectionNotes       SectionKind = "notes"
	SectionCRDs        SectionKind = "crds"
	SectionCreated     SectionKind = "created"
	SectionRepeated    SectionKind = "repeated"
)
