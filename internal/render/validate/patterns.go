package validate

import (
	"errors"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"

	"github.com/slipway-fleet/slipway/internal/pattern"
)

// patterns tries a schema's regular expressions within their limit, before the API server's validator runs them with
// none.
type patterns struct {
	root     *apiextensions.JSONSchemaProps
	compiled sync.Map
}

// check fails only if a pattern exceeds its limit. The validator reports whether a value matches.
func (p *patterns) check(schema *apiextensions.JSONSchemaProps, value any) error {
	if schema == nil {
		return nil
	}
	for _, branch := range slices.Concat(schema.AllOf, schema.AnyOf, schema.OneOf) {
		if err := p.check(&branch, value); err != nil {
			return err
		}
	}
	if err := p.check(schema.Not, value); err != nil {
		return err
	}
	switch value := value.(type) {
	case string:
		return p.match(schema.Pattern, value)
	case []any:
		if schema.Items == nil {
			return nil
		}
		for _, item := range value {
			if err := p.check(schema.Items.Schema, item); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, item := range value {
			if err := p.check(propertyOf(schema, key), item); err != nil {
				return err
			}
		}
	}
	return nil
}

func propertyOf(schema *apiextensions.JSONSchemaProps, key string) *apiextensions.JSONSchemaProps {
	if property, ok := schema.Properties[key]; ok {
		return &property
	}
	if schema.AdditionalProperties != nil {
		return schema.AdditionalProperties.Schema
	}
	return nil
}

func (p *patterns) match(source, text string) error {
	if source == "" {
		return nil
	}
	known, ok := p.compiled.Load(source)
	if !ok {
		compiled, err := pattern.Compile(source)
		if errors.Is(err, pattern.ErrTooLarge) {
			return err
		}
		known, _ = p.compiled.LoadOrStore(source, compiled)
	}
	compiled := known.(*pattern.Pattern)
	if compiled == nil { // The validator reports a syntax error.
		return nil
	}
	_, err := compiled.Match(text)
	return err
}
