package form_test

import (
	"strings"
	"testing"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/model/form"
)

func TestBreakingChanges(t *testing.T) {
	version := func(parameters, migration string) (*form.Schema, form.Steps) {
		nodes, _ := document.Parse("f", []byte("{apiVersion: slipway.dev/v1, kind: Template, metadata: {name: t}, spec: {version: 2, parameters: ["+parameters+"], migrations: [{from: 1, "+migration+"}]}}"))
		set, _ := document.Decode(nodes)
		schema, _ := form.Parameters("t", set.Templates[0].Spec.Parameters)
		return schema, form.Steps{}.With(set.Templates[0].Spec.Migrations)
	}
	const a, b = "{key: a, type: string}", "{key: b, type: string}"
	for _, test := range []struct{ before, after, migration, want string }{
		{a, b, "", "a is gone, and no migration renames or drops it; b is new and required, and has no default"},
		{a, b, "rename: {a: b}", ""},
		{a, b, "drop: [a], set: {b: x}", ""},
		{"", "{key: a, type: string, default: x}, {key: b, type: string, optional: true}", "", ""},
		{"{key: a, type: string, default: x}", a, "", "a is now required"},
		{"{key: a, enum: [x, y, z]}", "{key: b, enum: [x, Y]}", "rename: {a: b}, map: {b: {y: Y}}", `b no longer accepts "z"`},
		{"{key: a, enum: [x]}", a, "", ""},
		{a, "{key: a, type: number, unique: true}", "", "a must now be unique; a is now a number"},
		{"{key: a, type: number, min: 1, max: 9}", "{key: a, type: number, min: 0, max: 8}", "", "a has a lower maximum"},
		{a, "{key: a, type: string, pattern: ^a, maxLength: 5}", "", "a has a lower maxLength; a must now match ^a"},
		{a, "{key: a, type: string, minItems: 0, maxItems: 2}", "", "a changes between a list and a single value"},
	} {
		before, _ := version(test.before, "")
		after, steps := version(test.after, test.migration)
		if got := strings.Join(after.Breaks(before, steps), "; "); got != test.want {
			t.Errorf("%s to %s:\n got %s\nwant %s", test.before, test.after, got, test.want)
		}
	}
}
