package form

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Breaks lists the ways in which values that fill an older schema may fail to
// fill this one, after the steps between the two.
func (s *Schema) Breaks(old *Schema, steps Steps) (breaks []string) {
	inherited := map[string]bool{}
	for _, before := range old.written {
		key, kept := steps.Key(before.Key)
		now := s.byKey[key]
		switch {
		case !kept:
		case now == nil:
			breaks = append(breaks, before.Key+" is gone, and no migration renames or drops it")
		default:
			inherited[key] = true
			for _, how := range now.narrows(before, steps) {
				breaks = append(breaks, key+" "+how)
			}
		}
	}
	set := steps.Migrate(nil)
	for _, p := range s.written {
		_, supplied := set[p.Key]
		if p.required() && !inherited[p.Key] && !supplied {
			breaks = append(breaks, p.Key+" is new and required, and has no default")
		}
	}
	return breaks
}

func (p *Param) required() bool {
	return p.fallback == nil && !p.Optional && !p.Autoselect && p.MinValues() > 0
}

// narrows says how the field accepts less than it did.
func (p *Param) narrows(before *Param, steps Steps) (ways []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			ways = append(ways, fmt.Sprintf(format, args...))
		}
	}
	var lost []string
	for _, choice := range before.choices {
		for key, answer := range steps.Migrate(Answers{before.Key: {Value: tree.Text(choice), Origin: v1.OriginUser}}) {
			_, complaint := p.readItem(answer.Value)
			if key == p.Key && complaint != "" {
				lost = append(lost, problem.Quote(choice))
			}
		}
	}
	_, supplied := steps.Migrate(nil)[p.Key]
	add(p.required() && !before.required() && !supplied, "is now required")
	add(p.IsList() != before.IsList(), "changes between a list and a single value")
	add(p.IsObject() && !before.IsObject(), "is now an object")
	add(before.IsObject() && !p.IsObject(), "is no longer an object")
	add(p.Catalog != before.Catalog, "changes its catalog")
	add(p.Unique && !before.Unique, "must now be unique")
	add(p.Immutable && !before.Immutable, "is now immutable")
	add(before.IsList() && rose(before.MinItems, p.MinItems), "needs more items")
	add(before.IsList() && fell(before.MaxItems, p.MaxItems), "allows fewer items")
	add(len(lost) > 0, "no longer accepts %s", strings.Join(lost, ", "))
	if before.choices == nil && !before.IsObject() && !p.IsObject() {
		ways = append(ways, p.narrowsText(before)...)
	}
	return ways
}

// narrowsText is for a field that took any value of its type.
func (p *Param) narrowsText(before *Param) []string {
	ways := map[string]bool{
		"is now a choice":                     p.choices != nil,
		"is now a " + scalarType(p.FormField): scalarType(p.FormField) != scalarType(before.FormField) && scalarType(p.FormField) != "string",
		"must now match " + p.Pattern:         p.Pattern != before.Pattern && p.Pattern != "",
		"changes its format":                  p.Format != before.Format && (before.IsSecret() || p.Format != "" && !p.IsSecret()),
		"has a higher minLength":              rose(before.MinLength, p.MinLength),
		"has a lower maxLength":               fell(before.MaxLength, p.MaxLength),
		"has a higher minimum":                p.min != nil && (before.min == nil || tree.CompareNumbers(p.min, before.min) > 0),
		"has a lower maximum":                 p.max != nil && (before.max == nil || tree.CompareNumbers(p.max, before.max) < 0),
	}
	var found []string
	for way, applies := range ways {
		if applies {
			found = append(found, way)
		}
	}
	slices.Sort(found)
	return found
}

func rose(before, now *int) bool { return now != nil && *now > 0 && (before == nil || *now > *before) }
func fell(before, now *int) bool { return now != nil && (before == nil || *now < *before) }
