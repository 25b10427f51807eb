package plan

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

func sections() []v1.ReviewSection {
	return []v1.ReviewSection{
		{Kind: v1.SectionAddons, Title: "Add-ons"},
		{Kind: v1.SectionDeclared, Title: "Declared"},
		{Kind: v1.SectionDestructive, Title: "Destructive"},
		{Kind: v1.SectionDeleted, Title: "Deleted"},
		{Kind: v1.SectionPatches, Title: "Hidden by a patch"},
		{Kind: v1.SectionSecrets, Title: "Secrets that change"},
		{Kind: v1.SectionLookups, Title: "Lookups outside a chart's namespace"},
		{Kind: v1.SectionRBAC, Title: "RBAC gains"},
		{Kind: v1.SectionAdmission, Title: "Webhooks and admission"},
		{Kind: v1.SectionNetwork, Title: "Network policies"},
		{Kind: v1.SectionPrivileges, Title: "Privileges that pods gain"},
		{Kind: v1.SectionImages, Title: "Images"},
		{Kind: v1.SectionRestarts, Title: "Restarts"},
		{Kind: v1.SectionNotes, Title: "Note"},
		{Kind: v1.SectionCRDs, Title: "CRDs"},
		{Kind: v1.SectionCreated, Title: "Created"},
		{Kind: v1.SectionRepeated, Title: "In many objects"},
	}
}

// shortPlan is how many lines of objects and fields a plan may have, and still show those again that its risks have told of.
const shortPlan = 40

// ReviewSummary works out the review, without the clusters that have left the plan. Call it after
// masking, since it shortens values. It takes a plan that an older release has stored, too.
func ReviewSummary(s *v1.PlanSummary, left map[string]string) {
	r := &reviewer{scopes: newScopes(changedClusters(s), left), index: map[findingKey]int{}, gainedFields: map[string]int{}}
	for _, group := range s.Groups {
		for _, change := range group.Changes {
			r.lines += 1 + len(change.Fields)
		}
	}
	r.addAddons(s.AddonChanges)
	r.addDeclared(s.Declared)
	r.addNotices(s.Notices, len(s.Declared) > 0)
	for _, name := range s.Destroys {
		r.add(finding{
			findingKey: findingKey{
				v1.SectionDestructive,
				v1.ActionDelete,
				"Cluster " + name,
				"its machines are destroyed or reset, if Slipway has built it",
			},
			family: "destroy " + name,
			severe: true,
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
	s.Review = &v1.Review{Sections: []v1.ReviewSection{}}
	for _, section := range sections() {
		r.fill(&section)
		if len(section.Entries) > 0 {
			s.Review.Sections = append(s.Review.Sections, section)
		}
	}
	s.Review.Scopes = r.scopes.sets
}

// changedClusters names all that the plan changes.
func changedClusters(s *v1.PlanSummary) []string {
	names := slices.Concat(s.SpecOnly, s.Created, s.Destroys)
	for _, group := range s.Groups {
		names = append(names, group.Clusters...)
	}
	for _, change := range s.AddonChanges {
		names = append(names, change.Clusters...)
	}
	return names
}

// AddReview works out the review of a plan as it stands, without the clusters that have left it.
func AddReview(p *v1.Plan) { ReviewSummary(&p.PlanSummary, p.DroppedClusters()) }
