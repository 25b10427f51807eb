package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/render"
)

// fold sums up the noise of a group: CRDs, a field that changes in many objects, and many new objects.
func (r *reviewer) fold(group v1.ChangeGroup) {
	r.foldRepeated(group)
	r.foldCRDs(group)
	r.foldCreated(group)
	for i := range group.Changes {
		c := &group.Changes[i]
		if len(c.Fields) > 0 && !slices.ContainsFunc(c.Fields, func(f v1.FieldChange) bool { return !f.Folded }) {
			c.Folded = c.Note == "" || c.Destructive || isHookNote(c.Note)
		}
	}
}

// minRepeated is in how many objects a field must change alike to be folded.
const minRepeated = 5

// repetition is one field in many objects. A label or an annotation may have several values.
type repetition struct {
	subject string
	fields  []*v1.FieldChange
	objects []v1.ObjectID
}

// repeatedAs names a field as it would be folded.
func repeatedAs(f v1.FieldChange) string {
	owner := path.Dir(f.Path)
	key := tree.Unescape(path.Base(f.Path))
	switch {
	case strings.HasSuffix(owner, "/metadata/labels"):
		return "label " + key
	case strings.HasSuffix(owner, "/metadata/annotations"):
		return "annotation " + key
	}
	return describeField(f)
}

func (r *reviewer) foldRepeated(group v1.ChangeGroup) {
	var all []*repetition
	index := map[string]*repetition{}
	for _, c := range group.Changes {
		for i, field := range c.Fields {
			if field.Folded || c.Destructive || c.IsCRD() && !isMetadata(field) || c.Note != "" && !isHookNote(c.Note) {
				continue
			}
			subject := repeatedAs(field)
			if index[subject] == nil {
				index[subject] = &repetition{subject: subject}
				all = append(all, index[subject])
			}
			same := index[subject]
			same.fields = append(same.fields, &c.Fields[i])
			n := len(same.objects)
			if n == 0 || same.objects[n-1] != c.ObjectID {
				same.objects = append(same.objects, c.ObjectID)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *repetition) int { return cmp.Compare(len(b.objects), len(a.objects)) })
	for _, same := range all {
		if len(same.objects) >= minRepeated && (r.isLong() || same.isVersionLabel()) {
			r.add(same.fold(), group.Clusters)
		}
	}
}

// isVersionLabel reports whether it is noise even in a short plan, which has room to name the objects of any other change.
func (s *repetition) isVersionLabel() bool {
	key, isLabel := strings.CutPrefix(s.subject, "label ")
	return isLabel && (path.Base(key) == "version" || path.Base(key) == "chart")
}

func (s *repetition) fold() finding {
	var values []string
	seen, varies := map[string]bool{}, false
	for _, field := range s.fields {
		field.Folded, varies = true, varies || field.Varies
		before, after := Shorten(string(field.Before), string(field.After))
		text := strings.TrimPrefix(describeField(v1.FieldChange{Label: "-", Hidden: field.Hidden, Before: []byte(before), After: []byte(after)}), "-: ")
		if !seen[text] {
			seen[text] = true
			values = append(values, text)
		}
	}
	f := finding{findingKey: findingKey{section: v1.SectionRepeated}}
	subject := s.subject
	if subject == describeField(*s.fields[0]) {
		subject = s.fields[0].Label
	}
	switch {
	case strings.HasPrefix(subject, "annotation checksum"):
		f.subject = fmt.Sprintf("%s changes in %d objects", subject, len(s.objects))
		f.details = values
	case len(values) == 1:
		f.subject = fmt.Sprintf("%s: %s, in %d objects", subject, values[0], len(s.objects))
	default:
		f.subject = fmt.Sprintf("%s changes in %d objects, in %d ways", subject, len(s.objects), len(values))
		f.details = values
	}
	if varies {
		f.subject += "; it varies by cluster"
	}
	return f
}

// foldSkippedHooks makes one finding of the many hooks that never run, and returns the other notices.
func (r *reviewer) foldSkippedHooks(notices []v1.PlanNotice) (others []v1.PlanNotice) {
	var skipped []v1.PlanNotice
	var details []string
	for _, notice := range notices {
		if render.IsSkippedHook(notice.Notice) {
			skipped = append(skipped, notice)
			details = append(details, notice.Message)
		} else {
			others = append(others, notice)
		}
	}
	if len(skipped) < minRepeated {
		return notices
	}
	key := findingKey{section: v1.SectionNotes, subject: problem.Count(len(skipped), "hook") + " are skipped"}
	for _, notice := range skipped {
		r.add(finding{findingKey: key, details: details}, notice.Clusters)
	}
	return others
}

// foldLookupNotes names together the groups whose lookups have had no answer in the same clusters, for the same reason.
func foldLookupNotes(notices []v1.PlanNotice) (folded []v1.PlanNotice) {
	const separator = ": lookup "
	for _, notice := range notices {
		where, why, isLookup := strings.Cut(notice.Message, separator)
		group, inGroup := strings.CutPrefix(where, "in ")
		i := slices.IndexFunc(folded, func(other v1.PlanNotice) bool {
			return isLookup && inGroup && strings.HasPrefix(other.Message, "in ") &&
				strings.HasSuffix(other.Message, separator+why) && slices.Equal(other.Clusters, notice.Clusters)
		})
		if i < 0 {
			folded = append(folded, notice)
			continue
		}
		folded[i].Message = strings.Replace(folded[i].Message, separator, ", "+group+separator, 1)
	}
	return folded
}

// foldCreated counts the new objects of a long plan by their kinds. What is risky about them has been said.
func (r *reviewer) foldCreated(group v1.ChangeGroup) {
	const mostNamed = 12
	var created []*v1.ObjectChange
	for i, c := range group.Changes {
		if c.Action == v1.ActionCreate && !c.Folded && !c.Destructive && (c.Note == "" || isHookNote(c.Note)) {
			created = append(created, &group.Changes[i])
		}
	}
	if !r.isLong() || len(created) <= mostNamed {
		return
	}
	var names []string
	var ids []v1.ObjectID
	for _, c := range created {
		c.Folded = true
		names = append(names, c.ObjectID.String())
		ids = append(ids, c.ObjectID)
	}
	r.add(finding{findingKey: findingKey{section: v1.SectionCreated, subject: CountKinds(ids)}, details: names}, group.Clusters)
}

// CountKinds sums up some objects, as in "3 objects (2 Role, 1 Job)".
func CountKinds(objects []v1.ObjectID) string {
	const mostKinds = 6
	counts := map[string]int{}
	for _, id := range objects {
		counts[id.Kind]++
	}
	kinds := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	for i, kind := range kinds {
		kinds[i] = fmt.Sprintf("%d %s", counts[kind], kind)
	}
	if len(kinds) > mostKinds {
		kinds = append(kinds[:mostKinds], "…")
	}
	return problem.Count(len(objects), "object") + " (" + strings.Join(kinds, ", ") + ")"
}
