package form

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// Shape is the kind of value that a field takes in a Kubernetes object.
type Shape struct {
	// Type is string, number, boolean, object or password. A choice of a select and a record's name are strings.
	Type    string   `json:"type"`
	List    bool     `json:"list,omitempty"`
	Choices []string `json:"choices,omitempty"`
}

// Shape returns the field's.
func (p *Param) Shape() Shape {
	if p.IsSecret() {
		return Shape{Type: "password", List: p.IsList()}
	}
	return Shape{cmp.Or(scalarType(p.FormField), "string"), p.IsList(), p.choices}
}

// Read returns text as a value of the shape's type, if it is one.
func (s Shape) Read(text string) (value any, fits bool) {
	switch s.Type {
	case "number":
		return tree.ParseNumber(text)
	case "boolean":
		return tree.ParseBool(text)
	}
	return text, s.Type == "string"
}

// Required reports whether every cluster must give the field a value, unless its profile or a migration does.
func (p *Param) Required() bool { return p.required() && p.When == nil }

// OpenAPI returns a structural schema that refuses nothing but what the form would. It has no default, which the API server would store as the user's own value.
func (p *Param) OpenAPI() map[string]any {
	schema := p.itemSchema()
	if p.IsList() {
		schema = map[string]any{"type": "array", "items": schema, "maxItems": *p.MaxItems}
		if !p.Autoselect && !p.Optional {
			schema["minItems"] = *p.MinItems
		}
	}
	text := p.describe()
	if text != "" {
		schema["description"] = text
	}
	return schema
}

func (p *Param) itemSchema() map[string]any {
	if p.IsSecret() {
		text := map[string]any{"type": "string", "minLength": 1}
		return map[string]any{"type": "object", "minProperties": 1, "maxProperties": 1, "properties": map[string]any{
			"secretKeyRef": map[string]any{
				"type":        "object",
				"description": "A key of a Secret in this namespace.",
				"required":    []string{"name", "key"},
				"properties":  map[string]any{"name": text, "key": text},
			},
			fromVault: map[string]any{"type": "string", "minLength": 1, "description": "A key of a secret in Vault, as in secret/data/shop#token."},
			"keep":    map[string]any{"type": "boolean", "enum": []bool{true}, "description": "Keeps the password that the server has."},
		}}
	}
	if p.IsObject() {
		return map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true, "x-kubernetes-map-type": "atomic"}
	}
	shape, format := p.Shape(), formats[p.Format]
	schema := map[string]any{"type": shape.Type}
	set := func(keyword string, value any, given bool) {
		if given {
			schema[keyword] = value
		}
	}
	var members []any
	for _, choice := range p.choices {
		member, _ := shape.Read(choice)
		members = append(members, member)
	}
	set("enum", members, members != nil)
	set("minimum", p.min, p.min != nil)
	set("maximum", p.max, p.max != nil)
	set("minLength", p.MinLength, p.MinLength != nil)
	set("maxLength", p.MaxLength, p.MaxLength != nil)
	set("format", format.openAPI, format.openAPI != "")
	set("pattern", cmp.Or(p.Pattern, format.pattern), p.Pattern+format.pattern != "")
	set("allOf", []any{map[string]any{"pattern": format.pattern}}, p.Pattern != "" && format.pattern != "")
	return schema
}

func (p *Param) describe() string {
	var sentences []string
	add := func(applies bool, format string, args ...any) {
		text := strings.TrimSpace(fmt.Sprintf(format, args...))
		if applies && text != "" {
			sentences = append(sentences, text+map[bool]string{false: "."}[strings.ContainsAny(text[len(text)-1:], ".!?")])
		}
	}
	add(true, "%s", p.Title)
	add(true, "%s", p.Description)
	add(p.Catalog != "", "It names records of the catalog %s", p.Catalog)
	add(p.Autoselect, "Free ones are taken where none are named")
	add(p.When != nil, "It applies only when %s", p.condition())
	add(p.IsObject(), "It is any map, and setting it requires the role author")
	if p.fallback != nil && !p.IsSecret() && !p.IsObject() {
		add(true, "Left out, it is %s", MaskURLs(p.fallback).AppendJSON(nil))
	}
	add(p.Unique, "No two clusters may share a value")
	add(p.Immutable, "It cannot change once it has a value")
	return strings.Join(sentences, " ")
}
