package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
)

// reviewer collects findings from all groups, and merges those that say the same.
type reviewer struct {
	scopes   *scopes
	findings []*finding
	index    map[findingKey]int
	// lines is how many the objects and their fields would take.
	lines int
	// gainedFields holds, by name, how many fields each of the CRDs gains that are only counted.
	gainedFields map[string]int
}

func (r *reviewer) isLong() bool { return r.lines > shortPlan }

type findingKey struct {
	section       v1.SectionKind
	action        v1.Action
	subject, item string
}

type finding struct {
	findingKey
	// family is the same for findings that differ only by cluster. Only a family that has many is cut short.
	family  string
	details []string
	severe  bool
	// nameVaries tells that other clusters have the same object under another name.
	nameVaries bool
	extra      bool

	clusters [][]string
	scope    int
}

func (r *reviewer) add(f finding, clusters []string) {
	i, known := r.index[f.findingKey]
	if !known {
		i = len(r.findings)
		r.index[f.findingKey] = i
		r.findings = append(r.findings, &f)
	}
	r.findings[i].clusters = append(r.findings[i].clusters, clusters)
}

// fill gives a section an entry for each subject and set of clusters.
func (r *reviewer) fill(section *v1.ReviewSection) {
	var findings []*finding
	for _, f := range r.findings {
		if f.section != section.Kind {
			continue
		}
		f.scope = r.scopes.of(f.clusters)
		if f.scope != noScope {
			findings = append(findings, f)
		}
	}
	r.limit(section, findings)
	type entryKey struct {
		action  v1.Action
		subject string
		scope   int
		extra   bool
	}
	index := map[entryKey]int{}
	for _, f := range findings {
		key := entryKey{f.action, f.subject, f.scope, f.extra}
		i, known := index[key]
		if !known {
			i = len(section.Entries)
			index[key] = i
			section.Entries = append(section.Entries, v1.ReviewEntry{Action: f.action, Subject: f.subject, Scope: f.scope, Extra: f.extra})
		}
		entry := &section.Entries[i]
		entry.Severe = entry.Severe || f.severe
		entry.Details = append(entry.Details, f.details...)
		if f.item != "" {
			entry.Items = append(entry.Items, v1.ReviewItem{Text: f.item, Severe: f.severe})
		}
	}
	if section.Kind == v1.SectionImages {
		section.Entries = mergeImages(section.Entries)
	}
	slices.SortStableFunc(section.Entries, func(a, b v1.ReviewEntry) int { return cmp.Compare(entryRank(a), entryRank(b)) })
	section.More = r.countExtra(section)
}

// entryRank puts what is severe first, and what is only counted last.
func entryRank(e v1.ReviewEntry) int {
	switch {
	case e.Extra:
		return 2
	case e.Severe:
		return 0
	}
	return 1
}

// maxListed is how many steps or values are listed with their clusters, where they vary.
const maxListed = 20

// limit marks what is only counted.
func (r *reviewer) limit(section *v1.ReviewSection, findings []*finding) {
	const mostValues, mostNotes, mostRepeated = 8, 10, 10
	switch section.Kind {
	case v1.SectionDestructive, v1.SectionDeleted:
		r.limitSteps(findings)
	case v1.SectionDeclared:
		r.limitVariants(findings, mostValues)
	case v1.SectionNotes:
		limitCount(findings, mostNotes)
		r.limitVariants(slices.DeleteFunc(slices.Clone(findings), func(f *finding) bool { return f.family == "" }), maxListed)
	case v1.SectionRepeated:
		limitCount(findings, mostRepeated)
	default:
		r.limitVariants(findings, maxListed)
	}
}

func limitCount(findings []*finding, most int) {
	for _, f := range findings {
		if !f.severe {
			f.extra = most <= 0
			most--
		}
	}
}

func families(findings []*finding) (all [][]*finding) {
	index := map[string]int{}
	for _, f := range findings {
		_, known := index[f.family]
		if !known {
			index[f.family] = len(all)
			all = append(all, nil)
		}
		all[index[f.family]] = append(all[index[f.family]], f)
	}
	return all
}

// scopesOf returns the different scopes of some findings, the largest first.
func (r *reviewer) scopesOf(findings []*finding) (scopes []int) {
	seen := map[int]bool{}
	for _, f := range findings {
		if !seen[f.scope] {
			seen[f.scope] = true
			scopes = append(scopes, f.scope)
		}
	}
	slices.SortStableFunc(scopes, func(a, b int) int { return cmp.Compare(len(r.scopes.sets[b]), len(r.scopes.sets[a])) })
	return scopes
}

// limitVariants shortens each family that differs in more than so many ways, to its most common way, its rarest ones and the odd ones out.
// A risk also keeps the ways that clusters share.
func (r *reviewer) limitVariants(findings []*finding, most int) {
	for _, family := range families(findings) {
		scopes := r.scopesOf(family)
		if len(scopes) <= most {
			continue
		}
		rare := 2
		if family[0].severe {
			rare = most - 1
		}
		others := slices.SortedStableFunc(
			slices.Values(scopes[1:]),
			func(a, b int) int { return cmp.Compare(len(r.scopes.sets[a]), len(r.scopes.sets[b])) },
		)
		shown := slices.Concat(scopes[:1], others[:rare])
		odd, complete := r.oddScopes(family)
		isRisk := family[0].section != v1.SectionDeclared
		if complete || isRisk {
			shown = append(shown, odd...)
		}
		for _, scope := range scopes[:most] {
			if isRisk && len(r.scopes.sets[scope]) > 1 {
				shown = append(shown, scope)
			}
		}
		for _, f := range family {
			f.extra = f.extra || !slices.Contains(shown, f.scope)
		}
	}
}

// oddScopes returns a scope for each way in which findings differ by more than numbers and their clusters' names, as many as may be listed.
func (r *reviewer) oddScopes(family []*finding) (scopes []int, complete bool) {
	withoutDigits := func(c rune) rune {
		if unicode.IsDigit(c) {
			return -1
		}
		return c
	}
	shapes := map[string]bool{}
	for _, f := range family {
		shape := strings.Map(withoutDigits, strings.ReplaceAll(f.subject+" "+f.item, r.scopes.sets[f.scope][0], ""))
		if !shapes[shape] {
			shapes[shape] = true
			scopes = append(scopes, f.scope)
		}
		if len(scopes) > maxListed {
			return scopes[:maxListed], false
		}
	}
	return scopes, true
}

// limitSteps lists every step whose name is the same in all clusters, and of the others as many as may be, but one at least of each kind.
func (r *reviewer) limitSteps(findings []*finding) {
	var varying []*finding
	room := maxListed
	for _, family := range families(findings) {
		scopes := r.scopesOf(family)
		listed := false
		for _, f := range family {
			isCommon := f.scope == scopes[0] && len(r.scopes.sets[f.scope]) > 1
			switch {
			case !f.nameVaries && (len(scopes) <= maxListed || isCommon):
			case !listed:
				listed = true
				room--
			default:
				varying = append(varying, f)
			}
		}
	}
	for i, f := range varying {
		f.extra = i >= room
	}
}

func (r *reviewer) countExtra(section *v1.ReviewSection) string {
	extra, severe, clusters, seen := 0, 0, map[string]bool{}, map[int]bool{}
	for _, entry := range section.Entries {
		if !entry.Extra {
			continue
		}
		if entry.Severe {
			severe++
		}
		extra++
		if !seen[entry.Scope] {
			seen[entry.Scope] = true
			for _, name := range r.scopes.sets[entry.Scope] {
				clusters[name] = true
			}
		}
	}
	switch {
	case extra == 0:
		return ""
	case section.Kind == v1.SectionCRDs:
		return r.countGains(extra)
	case section.Kind == v1.SectionRepeated || section.Kind == v1.SectionNotes:
		return fmt.Sprintf("and %d more", extra)
	}
	more := fmt.Sprintf("and %d more like these, in %s", extra, problem.Count(len(clusters), "cluster"))
	if severe > 0 && section.Kind != v1.SectionDestructive { // Those are all severe, and have no mark.
		more += fmt.Sprintf(", %d of them marked !", severe)
	}
	return more
}
