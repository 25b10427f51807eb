// Package form is the parameter language: the schema of a template's form or a
// catalog's records, the values that fill it, and the migrations that carry
// values from one version of a schema to the next.
package form

import (
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// HiddenDefault stands in place of the default of a password.
const HiddenDefault = "(hidden)"

// WithoutPasswords returns a copy of fields in which no password has its default.
func WithoutPasswords(fields []v1.FormField) []v1.FormField {
	fields = slices.Clone(fields)
	for i, field := range fields {
		if field.IsSecret() && !field.Default.Absent() {
			fields[i].Default = tree.Text(HiddenDefault)
		}
	}
	return fields
}
