package plan

import (
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/revision"
)

// Review is a plan in the order in which to read it: what was declared, then each kind of risk, then the noise, folded.
// The terminal, Markdown and the console all lay it out. The changes and fields of the groups that it tells of are marked as folded.
type Review struct {
	Sections []Section  `json:"sections"`
	Scopes   [][]string `json:"scopes" doc:"The sets of clusters that entries refer to. The first is all that the plan changes. None has a cluster that has left the plan."`
}

// Section is the entries of one kind.
type Section struct {
	Kind    SectionKind `json:"kind" enum:"declared,destructive,deleted,patches,secrets,rbac,admission,network,privileges,images,restarts,notes,crds,created,repeated"`
	Title   string      `json:"title"`
	Entries []Entry     `json:"entries"`
	More    string      `json:"more,omitempty" doc:"Counts the extra entries."`
}

// SectionKind tells sections apart for programs.
type SectionKind string

// The sections, in their order.
const (
	DeclaredSection    SectionKind = "declared"
	DestructiveSection SectionKind = "destructive"
	DeletedSection     SectionKind = "deleted"
	PatchesSection     SectionKind = "patches"
	SecretsSection     SectionKind = "secrets"
	RBACSection        SectionKind = "rbac"
	AdmissionSection   SectionKind = "admission"
	NetworkSection     SectionKind = "network"
	PrivilegesSection  SectionKind = "privileges"
	ImagesSection      SectionKind = "images"
	RestartsSection    SectionKind = "restarts"
	NotesSection       SectionKind = "notes"
	CRDsSection        SectionKind = "crds"
	CreatedSection     SectionKind = "created"
	RepeatedSection    SectionKind = "repeated"
)

func sections() []Section {
	return []Section{
		{Kind: DeclaredSection, Title: "Declared"},
		{Kind: DestructiveSection, Title: "Destructive"},
		{Kind: DeletedSection, Title: "Deleted"},
		{Kind: PatchesSection, Title: "Hidden by a patch"},
		{Kind: SecretsSection, Title: "Secrets that change"},
		{Kind: RBACSection, Title: "RBAC gains"},
		{Kind: AdmissionSection, Title: "Webhooks and admission"},
		{Kind: NetworkSection, Title: "Network policies"},
		{Kind: PrivilegesSection, Title: "Privileges that pods gain"},
		{Kind: ImagesSection, Title: "Images"},
		{Kind: RestartsSection, Title: "Restarts"},
		{Kind: NotesSection, Title: "Note"},
		{Kind: CRDsSection, Title: "CRDs"},
		{Kind: CreatedSection, Title: "Created"},
		{Kind: RepeatedSection, Title: "In many objects"},
	}
}

// Entry is what there is to say of one subject, in some clusters.
type Entry struct {
	Action  revision.Action `json:"action,omitempty" enum:"create,update,replace,delete,abandon" doc:"What happens to the subject, if that is an object."`
	Subject string          `json:"subject"`
	Items   []Item          `json:"items,omitempty"`
	Details []string        `json:"details,omitempty" doc:"What is shown only on request."`
	Scope   int             `json:"scope" doc:"The index of its clusters in scopes."`
	Severe  bool            `json:"severe,omitempty"`
	Extra   bool            `json:"extra,omitempty" doc:"It is only counted, until someone asks for all."`
}

// Item is one statement of an entry, such as a rule that a role gains.
type Item struct {
	Text   string `json:"text"`
	Severe bool   `json:"severe,omitempty"`
}

// Section returns the one of a kind, which is empty if the review has none.
func (r *Review) Section(kind SectionKind) Section {
	if i := slices.IndexFunc(r.Sections, func(s Section) bool { return s.Kind == kind }); i >= 0 {
		return r.Sections[i]
	}
	return Section{Kind: kind}
}

// shortPlan is how many lines of objects and fields a plan may have, and still show those again that its risks have told of.
const shortPlan = 40

// AddReview works out the review, without the clusters that have left the plan. Call it after
// masking, since it shortens values. It takes a plan that an older release has stored, too.
func (s *Summary) AddReview(left map[string]string) {
	r := &reviewer{scopes: newScopes(s.clusters(), left), index: map[findingKey]int{}, gainedFields: map[string]int{}}
	for _, group := range s.Groups {
		for _, change := range group.Changes {
			r.lines += 1 + len(change.Fields)
		}
	}
	r.addDeclared(s.Declared)
	r.addNotices(s.Notices, len(s.Declared) > 0)
	for _, name := range s.Destroys {
		r.add(finding{
			findingKey: findingKey{DestructiveSection, revision.Delete, "Cluster " + name, "its machines are destroyed or reset, if Slipway has built it"},
			family:     "destroy " + name, severe: true,
		}, []string{name})
	}
	for _, group := range s.Groups {
		for i := range group.Changes {
			r.addChange(&group.Changes[i], group.Clusters)
		}
		if s.Takeovers == nil { // Each of its differences is to be approved.
			r.fold(group)
		}
	}
	s.Review = &Review{Sections: []Section{}}
	for _, section := range sections() {
		if r.fill(&section); len(section.Entries) > 0 {
			s.Review.Sections = append(s.Review.Sections, section)
		}
	}
	s.Review.Scopes = r.scopes.sets
}

// clusters names all that the plan changes.
func (s *Summary) clusters() []string {
	names := slices.Concat(s.SpecOnly, s.Created, s.Destroys)
	for _, group := range s.Groups {
		names = append(names, group.Clusters...)
	}
	return names
}
