package crd

import (
	"reflect"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

func rule(expression, message string) any { return Object{"rule": expression, "message": message} }

const validations = "x-kubernetes-validations"

// rulesOf returns what the API server can check of a type, beyond its tags. The server checks the rest.
func rulesOf(t reflect.Type) []any {
	positive := rule("self.version >= 1", "version must be 1 or more")
	switch t {
	case reflect.TypeFor[v1.TemplateRef](), reflect.TypeFor[templateSpec]():
		return []any{positive}
	case reflect.TypeFor[v1.FormField]():
		return []any{
			rule("has(self.key) != has(self.header)", "give a key or a header"),
			rule("has(self.minItems) == has(self.maxItems)", "minItems and maxItems go together"),
		}
	case reflect.TypeFor[v1.LabelRequirement]():
		return []any{
			rule(
				"self.operator.endsWith('In') == (has(self.values) && size(self.values) > 0)",
				"In and NotIn need values, and the other operators take none",
			),
		}
	}
	return nil
}

// schemaOf returns the structural schema of a type, by the tags that documents are read with.
func schemaOf(t reflect.Type) Object {
	if t == reflect.TypeFor[*v1.Node]() {
		return Object{"x-kubernetes-preserve-unknown-fields": true}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Struct:
		return structSchema(t)
	case reflect.Slice:
		return Object{"type": "array", "items": schemaOf(t.Elem())}
	case reflect.Map:
		return Object{"type": "object", "additionalProperties": schemaOf(t.Elem())}
	case reflect.Int, reflect.Int64:
		return Object{"type": "integer"}
	case reflect.Bool:
		return Object{"type": "boolean"}
	default:
		return Object{"type": "string"}
	}
}

func structSchema(t reflect.Type) Object {
	properties := Object{}
	schema := Object{"type": "object", "properties": properties}
	for name, field := range tree.LayoutOf(t).Fields {
		property := schemaOf(field.Type)
		doc := field.Tag.Get("doc")
		if doc != "" {
			property["description"] = doc
		}
		choices := strings.Split(field.Tag.Get("enum"), ",")
		if choices[0] != "" {
			property["enum"], property["maxLength"] = choices, len(
				slices.MaxFunc(choices, func(a, b string) int { return len(a) - len(b) }),
			) // It bounds the cost of rules.
		}
		switch name {
		case "file":
			property["description"], property[validations] = "Not in a resource.", []any{
				rule("self == ''", "a resource cannot name a file; put its text here"),
			}
		case "dir", "exclude":
			if t == reflect.TypeFor[v1.Group]() {
				property["description"] = "Not in a resource; put the folder's manifests under files."
			}
		case "values":
			if field.Type.Kind() == reflect.Pointer {
				property["type"] = "object"
			}
		}
		properties[name] = property
		if field.Tag.Get("required") == "true" {
			require(schema, name)
		}
	}
	rules := rulesOf(t)
	if rules != nil {
		schema[validations] = rules
	}
	return schema
}

func require(schema Object, name string) {
	names, _ := schema["required"].([]string)
	schema["required"] = slices.Sorted(slices.Values(append(names, name)))
}
