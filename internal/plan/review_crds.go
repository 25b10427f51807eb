package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// crdChange is what comes and goes in a CRD.
type crdChange struct {
	// versions says what happens to whole versions, and breaks whether that can break a client.
	versions []string
	breaks   bool
	// The fields are named without their version, so one that changes in all of those counts once.
	added, removed, required, retyped []string
	// others counts descriptions, defaults, validations and columns.
	others int
}

// readCRD sums up the changes under spec.versions, and marks them as folded.
func readCRD(c *v1.ObjectChange) (crd crdChange) {
	for i, field := range c.Fields {
		steps := strings.Split(field.Path, "/")
		if len(steps) < 4 || steps[1] != "spec" || steps[2] != "versions" || field.Hidden {
			continue
		}
		c.Fields[i].Folded = true
		version, _, _ := strings.Cut(strings.TrimPrefix(field.Label, "spec.versions["), "]")
		rest := steps[4:]
		if len(rest) > 2 && rest[0] == "schema" {
			crd.readSchema(rest[2:], field)
		} else {
			crd.readVersion(version, strings.Join(rest, "/"), field)
		}
	}
	return crd
}

// readVersion takes a change to one of a version's own settings, or to all of it if that is "".
func (crd *crdChange) readVersion(version, setting string, field v1.FieldChange) {
	turnsOn := string(field.After) == "true"
	verb := ""
	switch {
	case setting == "" && field.Adds():
		verb = "adds version "
	case setting == "" && field.Removes():
		verb, crd.breaks = "removes version ", true
	case setting == "served" && turnsOn:
		verb = "serves "
	case setting == "served":
		verb, crd.breaks = "stops serving ", true
	case setting == "storage" && turnsOn:
		verb = "stores "
	case setting == "storage" && string(field.Before) == "true":
		verb = "no longer stores "
	case setting == "deprecated" && turnsOn:
		verb = "deprecates "
	default:
		crd.others++
		return
	}
	crd.versions = append(crd.versions, verb+version)
}

// schemaField follows the steps into a schema as far as they name a field, and returns its name and the keyword after it.
func schemaField(steps []string) (name, keyword string) {
	for len(steps) > 0 {
		switch {
		case steps[0] == "properties" && len(steps) > 1:
			name += "." + tree.Unescape(steps[1])
			steps = steps[2:]
		case steps[0] == "items" || steps[0] == "additionalProperties" && len(steps) > 1:
			name += "[]"
			steps = steps[1:]
		default:
			return name, steps[0]
		}
	}
	return name, ""
}

// readSchema takes the steps from the root of a schema to a field that changes.
func (crd *crdChange) readSchema(steps []string, field v1.FieldChange) {
	name, keyword := schemaField(steps)
	note := func(list *[]string, names ...string) {
		for _, child := range names {
			full := strings.Trim(name+"."+child, ".")
			if !slices.Contains(*list, full) {
				*list = append(*list, full)
			}
		}
	}
	before := gjson.ParseBytes(field.Before)
	after := gjson.ParseBytes(field.After)
	switch {
	case keyword == "" && field.Adds():
		note(&crd.added, "")
	case keyword == "" && field.Removes():
		note(&crd.removed, "")
	case keyword == "properties":
		note(&crd.added, slices.Sorted(maps.Keys(after.Map()))...)
		note(&crd.removed, slices.Sorted(maps.Keys(before.Map()))...)
	case keyword == "required" && !field.Removes():
		note(&crd.required, texts(after)...)
	case keyword == "type" && !field.Adds() && !field.Removes():
		note(&crd.retyped, "")
	default:
		crd.others++
	}
}

// losesSomething reports whether a stored object or a client may stop working.
func (crd *crdChange) losesSomething() bool {
	return crd.breaks || len(crd.removed)+len(crd.retyped) > 0
}

// describe names the first few fields of each sort, and gives all as details. In brief, it only counts what breaks nothing that is stored.
func (crd *crdChange) describe(brief bool) (items, details []string) {
	items = slices.Clone(crd.versions)
	list := func(verb string, fields []string, mostNamed int) {
		switch {
		case len(fields) == 0:
			return
		case len(fields) <= mostNamed:
			items = append(items, verb+strings.Join(fields, ", "))
			return
		case mostNamed == 0:
			items = append(items, verb+problem.Count(len(fields), "field"))
		default:
			items = append(items, fmt.Sprintf("%s%s and %d more", verb, strings.Join(fields[:mostNamed], ", "), len(fields)-mostNamed))
		}
		details = append(details, verb+strings.Join(fields, ", "))
	}
	mostGains := 6
	if brief {
		mostGains = 0
	}
	list("removes ", crd.removed, maxListed)
	list("changes the type of ", crd.retyped, maxListed)
	list("requires ", crd.required, mostGains)
	list("adds ", crd.added, mostGains)
	if len(items) == 0 {
		items = append(items, problem.Count(crd.others, "change")+" to descriptions, defaults or validation")
	}
	return items, details
}

// foldCRDs gives each CRD an entry. If there are many, those that lose nothing and keep their versions are only counted.
func (r *reviewer) foldCRDs(group v1.ChangeGroup) {
	const mostCRDs = 8
	type read struct {
		crdChange
		*v1.ObjectChange
	}
	var all []read
	for i := range group.Changes {
		c := &group.Changes[i]
		if c.IsCRD() {
			crd := readCRD(c)
			if crd.versions != nil || crd.losesSomething() || len(crd.added)+len(crd.required)+crd.others > 0 {
				all = append(all, read{crd, c})
			}
		}
	}
	for _, one := range all {
		extra := len(all) > mostCRDs && !one.losesSomething() && one.versions == nil
		if extra {
			r.gainedFields[one.Name] = len(one.added)
		}
		items, details := one.describe(len(all) > mostCRDs && !extra)
		for _, item := range items {
			key := findingKey{v1.SectionCRDs, one.Action, one.ObjectID.String(), item}
			severe := strings.HasPrefix(item, "removes") || strings.HasPrefix(item, "stops")
			r.add(finding{findingKey: key, family: one.Name, details: details, severe: severe, extra: extra}, group.Clusters)
			details = nil
		}
	}
}

func (r *reviewer) countGains(crds int) string {
	if crds != len(r.gainedFields) { // Some are counted because they vary by cluster.
		return fmt.Sprintf("and %d more", crds)
	}
	fields := 0
	for _, n := range r.gainedFields {
		fields += n
	}
	return fmt.Sprintf("and %s, which lose no version or field, and gain %s", problem.Count(crds, "more CRD"), problem.Count(fields, "field"))
}
