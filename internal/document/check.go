package document

import (
	"encoding/json"
	"reflect"
	"regexp"

	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// Limits on one document.
const (
	MaxTemplateBytes = 16 << 20
	MaxRecords       = 1_000_000
)

// sectionName is also safe as a file name, which render --out makes of it.
var sectionName = regexp.MustCompile(`^[\pL\pN][\pL\pN_. -]{0,62}$`)

func (t *Template) check() problem.List {
	var problems problem.List
	if t.Spec.Version < 1 && t.Node.Get("spec", "version").Is(tree.Number) {
		problems.Add(t.At("spec", "version"), "spec.version", "spec.version must be 1 or more")
	}
	if size := len(t.Node.AppendJSON(nil)); size > MaxTemplateBytes {
		problems.Add(t.At(), "", "%d bytes pass the limit of %d MiB for one template version", size, MaxTemplateBytes>>20)
	}
	if t.Spec.Helpers != nil {
		problems.Merge(t.Spec.Helpers.check())
	}
	for _, section := range t.Spec.Infrastructure.Sections {
		problems.Merge(section.check())
	}
	return append(problems, checkGroups(t.Spec.Groups)...)
}

func (c *Catalog) check() (problems problem.List) {
	if n := len(c.Spec.Records); n > MaxRecords {
		problems.Add(c.At("spec", "records"), "spec.records", "%d records pass the limit of %d for one catalog", n, MaxRecords)
	}
	return problems
}

func (c *Cluster) check() problem.List { return checkGroups(c.Spec.Groups) }

func (t *Test) check() (problems problem.List) {
	expect := t.Spec.Expect
	objects := len(expect.Objects) > 0 || expect.Count != nil || expect.Snapshot != ""
	if objects == (len(expect.Errors) > 0) {
		problems.Add(t.At("spec", "expect"), "spec.expect", "spec.expect needs either errors, or some of objects, count and snapshot")
	}
	return problems
}

func checkGroups(groups []Group) (problems problem.List) {
	for _, group := range groups {
		problems.Merge(group.check())
	}
	return problems
}

func (s Section) check() problem.List {
	problems := s.Body.check()
	if s.Name != "" && !sectionName.MatchString(s.Name) {
		problems.Add(s.At("name"), "name", "%s is not a valid name; use at most 63 letters, digits, spaces, _, - and dots", problem.Quote(s.Name))
	}
	return problems
}

func (b Body) check() (problems problem.List) {
	switch {
	case b.File == "":
	case b.Node.Get("body") != nil:
		problems.Add(b.At("file"), "file", "give body or file, not both")
	default:
		problems.Add(b.At("file"), "file", "file %s was not read; its text must be sent as body", problem.Quote(b.File))
	}
	return problems
}

// Same reports whether two values encode the same JSON, whatever the order of
// their keys. For documents that ignores comments, layout and file names.
func Same(a, b any) bool {
	var nodes [2]tree.Node
	for i, value := range []any{a, b} {
		text, err := json.Marshal(value)
		if err != nil || nodes[i].UnmarshalJSON(text) != nil {
			return false
		}
	}
	return reflect.DeepEqual(nodes[0].Exact(), nodes[1].Exact())
}
