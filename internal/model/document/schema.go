package document

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

type object = map[string]any

// JSONSchema describes every kind of document for editors. It is made from the
// tags that Decode reads, so the two cannot drift apart.
func JSONSchema() ([]byte, error) {
	names := ownKinds()
	definitions := object{}
	var cases []object
	for _, name := range names {
		info, _ := v1.LookupKind(name)
		cases = append(cases, object{
			"if":   object{"required": []string{"kind"}, "properties": object{"kind": object{"const": name}}},
			"then": schemaOf(reflect.TypeOf(info.New()), definitions),
		})
	}
	text, err := json.MarshalIndent(object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "Slipway document",
		"type": "object", "required": []string{"apiVersion", "kind"},
		"properties": object{"apiVersion": object{"const": v1.APIVersion}, "kind": object{"enum": names}},
		"allOf":      cases, "definitions": definitions,
	}, "", "  ")
	return append(text, '\n'), err
}

func schemaOf(t reflect.Type, definitions object) object {
	if t == reflect.TypeFor[*v1.Node]() {
		return object{}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), definitions)
	case reflect.Struct:
		name := definitionName(t)
		definitions[name] = structSchema(t, definitions)
		return object{"allOf": []object{{"$ref": "#/definitions/" + name}}}
	case reflect.Slice:
		return object{"type": []string{"array", "null"}, "items": schemaOf(t.Elem(), definitions)}
	case reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": schemaOf(t.Elem(), definitions)}
	case reflect.Int:
		return object{"type": "integer"}
	case reflect.Bool:
		return object{"type": "boolean"}
	default:
		return object{"type": []string{"string", "number", "boolean"}} // Text is read as it was typed, so 1.30 needs no quotes.
	}
}

func structSchema(t reflect.Type, definitions object) object {
	properties, required := object{}, []string{}
	fields := tree.LayoutOf(t).Fields
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		tag := fields[name].Tag
		property := schemaOf(fields[name].Type, definitions)
		choices := tag.Get("enum")
		if choices != "" {
			property = object{"enum": strings.Split(choices, ",")}
		}
		doc := tag.Get("doc")
		if doc != "" {
			property["description"] = doc
		}
		if tag.Get("required") == "true" {
			required = append(required, name)
		}
		properties[name] = property
	}
	return object{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

// definitionName is the type's name in the OpenAPI description, without the prefix that tells it from the API's other types.
func definitionName(t reflect.Type) string {
	name := v1.SchemaName(t.Name())
	return strings.TrimPrefix(strings.TrimPrefix(name, "Document"), "Form")
}
