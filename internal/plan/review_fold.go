package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// fold sums up the noise of a group: CRDs, a field that changes in many objects, and many new objects.
func (r *reviewer) fold(group Group) {
	r.foldRepeated(group)
	r.foldCRDs(group)
	r.foldCreated(group)
	for i := range group.Changes {
		c := &group.Changes[i]
		if len(c.Fields) > 0 && !slices.ContainsFunc(c.Fields, func(f Field) bool { return !f.Folded }) {
			c.Folded = c.Note == "" || c.Destructive || isHookNote(c.Note)
		}
	}
}

// fewestRepeated is in how many objects a field must change alike to be folded.
const fewestRepeated = 5

// repetition is one field in many objects. A label or an annotation may have several values.
type repetition struct {
	subject string
	fields  []*Field
	objects []revision.ID
}

// repeatedAs names a field as it would be folded.
func repeatedAs(f Field) string {
	owner := path.Dir(f.Path)
	key := tree.Unescape(path.Base(f.Path))
	switch {
	case strings.HasSuffix(owner, "/metadata/labels"):
		return "label " + key
	case strings.HasSuffix(owner, "/metadata/annotations"):
		return "annotation " + key
	}
	return f.describe()
}

func (r *reviewer) foldRepeated(group Group) {
	var all []*repetition
	index := map[string]*repetition{}
	for _, c := range group.Changes {
		for i, field := range c.Fields {
			if field.Folded || c.Destructive || c.IsCRD() && !field.isMetadata() || c.Note != "" && !isHookNote(c.Note) {
				continue
			}
			subject := repeatedAs(field)
			if index[subject] == nil {
				index[subject] = &repetition{subject: subject}
				all = append(all, index[subject])
			}
			same := index[subject]
			same.fields = append(same.fields, &c.Fields[i])
			if n := len(same.objects); n == 0 || same.objects[n-1] != c.ID {
				same.objects = append(same.objects, c.ID)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *repetition) int { return cmp.Compare(len(b.objects), len(a.objects)) })
	for _, same := range all {
		if len(same.objects) >= fewestRepeated && (r.isLong() || same.isVersionLabel()) {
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
		text := strings.TrimPrefix(Field{Label: "-", Hidden: field.Hidden, Before: []byte(before), After: []byte(after)}.describe(), "-: ")
		if !seen[text] {
			seen[text] = true
			values = append(values, text)
		}
	}
	f := finding{findingKey: findingKey{section: RepeatedSection}}
	subject := s.subject
	if subject == s.fields[0].describe() {
		subject = s.fields[0].Label
	}
	switch {
	case strings.HasPrefix(subject, "annotation checksum"):
		f.subject, f.details = fmt.Sprintf("%s changes in %d objects", subject, len(s.objects)), values
	case len(values) == 1:
		f.subject = fmt.Sprintf("%s: %s, in %d objects", subject, values[0], len(s.objects))
	default:
		f.subject, f.details = fmt.Sprintf("%s changes in %d objects, in %d ways", subject, len(s.objects), len(values)), values
	}
	if varies {
		f.subject += "; it varies by cluster"
	}
	return f
}

// foldSkippedHooks makes one finding of the many test and delete hooks that charts have, and returns the other notices.
func (r *reviewer) foldSkippedHooks(notices []Notice) (others []Notice) {
	var skipped []Notice
	var details []string
	for _, notice := range notices {
		if notice.IsSkippedHook() {
			skipped, details = append(skipped, notice), append(details, notice.Message)
		} else {
			others = append(others, notice)
		}
	}
	if len(skipped) < fewestRepeated {
		return notices
	}
	key := findingKey{section: NotesSection, subject: problem.Count(len(skipped), "hook") + " are skipped, such as those for tests and for deletion"}
	for _, notice := range skipped {
		r.add(finding{findingKey: key, details: details}, notice.Clusters)
	}
	return others
}

// foldCreated counts the new objects of a long plan by their kinds. What is risky about them has been said.
func (r *reviewer) foldCreated(group Group) {
	const mostNamed = 12
	var created []*Change
	for i, c := range group.Changes {
		if c.Action == revision.Create && !c.Folded && !c.Destructive && (c.Note == "" || isHookNote(c.Note)) {
			created = append(created, &group.Changes[i])
		}
	}
	if !r.isLong() || len(created) <= mostNamed {
		return
	}
	var names []string
	var ids []revision.ID
	for _, c := range created {
		c.Folded = true
		names, ids = append(names, c.ID.String()), append(ids, c.ID)
	}
	r.add(finding{findingKey: findingKey{section: CreatedSection, subject: CountKinds(ids)}, details: names}, group.Clusters)
}

// CountKinds sums up some objects, as in "3 objects (2 Role, 1 Job)".
func CountKinds(objects []revision.ID) string {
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
