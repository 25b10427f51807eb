// Package form is the parameter language: the schema of a template's form or a
// catalog's records, the values that fill it, and the migrations that carry
// values from one version of a schema to the next.
package form

import (
	"slices"

	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Field is one entry of a schema as its author wrote it: an input or a header.
type Field struct {
	tree.Source `json:"-"`

	Header string `json:"header,omitempty" doc:"A heading between fields. It takes no other property."`

	Key         string `json:"key,omitempty" doc:"The name of the value in bodies and in a cluster's values."`
	Type        string `json:"type,omitempty" enum:"string,number,boolean" doc:"Not needed with enum, select or catalog."`
	Title       string `json:"title,omitempty" doc:"The label in the form."`
	Description string `json:"description,omitempty" doc:"Help for whoever fills in the form."`
	Span        *int   `json:"span,omitempty" doc:"The width in the form, from 1 to 4 columns."`

	Default    *tree.Node            `json:"default,omitempty" doc:"The value when none is given."`
	Optional   bool                  `json:"optional,omitempty" doc:"May be left empty, and is then not passed to the template."`
	Immutable  bool                  `json:"immutable,omitempty" doc:"Cannot change once it has a value."`
	Unique     bool                  `json:"unique,omitempty" doc:"No two clusters, or records of the catalog, may share a value."`
	Identifier *bool                 `json:"identifier,omitempty" doc:"Whether the field shows in a record's one-line summary."`
	When       map[string]*tree.Node `json:"when,omitempty" doc:"The field applies only if each of these fields has the given value, or one of a list."`

	Min       *tree.Node `json:"min,omitempty" doc:"The least number allowed."`
	Max       *tree.Node `json:"max,omitempty" doc:"The greatest number allowed."`
	MinLength *int       `json:"minLength,omitempty" doc:"The fewest characters allowed."`
	MaxLength *int       `json:"maxLength,omitempty" doc:"The most characters allowed."`
	Pattern   string     `json:"pattern,omitempty" doc:"A regular expression (RE2) that must match; anchor it with ^ and $."`
	Format    string     `json:"format,omitempty" enum:"password,date-time,url,email,uuid,cuid,cuid2,ulid,emoji,ipv4,ipv6,cidr,hostname"`
	MinItems  *int       `json:"minItems,omitempty" doc:"With maxItems, makes the field a list."`
	MaxItems  *int       `json:"maxItems,omitempty" doc:"With minItems, makes the field a list."`

	Enum     []*tree.Node `json:"enum,omitempty" doc:"The values allowed."`
	Select   []Option     `json:"select,omitempty" doc:"Choices with a text for people and a value for the template."`
	Selector []Option     `json:"selector,omitempty" doc:"Another spelling of select."`

	Catalog    string            `json:"catalog,omitempty" doc:"The catalog whose records the field chooses from."`
	Autoselect bool              `json:"autoselect,omitempty" doc:"Takes free records where none are named."`
	Where      map[string]string `json:"where,omitempty" doc:"Offers only the records whose fields have these values, which may hold {{ .key }}."`
}

// Option is one choice of a select.
type Option struct {
	tree.Source `json:"-"`

	Text  string     `json:"text" required:"true" doc:"What people see, and write in a cluster's values."`
	Value *tree.Node `json:"value" required:"true" doc:"What the template gets."`
}

// IsList reports whether the field holds a list of its kind of value.
func (f *Field) IsList() bool { return f.MinItems != nil && f.MaxItems != nil }

// IsSecret reports whether the field's value must never be shown.
func (f *Field) IsSecret() bool { return f.Format == "password" }

// HiddenDefault stands in place of the default of a password.
const HiddenDefault = "(hidden)"

// WithoutPasswords returns a copy of fields in which no password has its default.
func WithoutPasswords(fields []Field) []Field {
	fields = slices.Clone(fields)
	for i, field := range fields {
		if field.IsSecret() && !field.Default.Absent() {
			fields[i].Default = tree.Text(HiddenDefault)
		}
	}
	return fields
}

// Fewest returns how many values the field needs if it has any.
func (f *Field) Fewest() int {
	if f.IsList() {
		return *f.MinItems
	}
	return 1
}

// Options returns the choices of a select, under either spelling.
func (f *Field) Options() []Option {
	if f.Select != nil {
		return f.Select
	}
	return f.Selector
}
