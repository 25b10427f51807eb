package chart

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/pattern"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// valuesSchema is a chart's values.schema.json. References can make a small one endless, so it is metered too.
type valuesSchema struct {
	compiled *jsonschema.Schema
	// mutex is held during a check, while meter belongs to that run.
	mutex sync.Mutex
	meter *engine.Meter
}

func compileSchema(text []byte, at v1.Position) (s *valuesSchema, problems v1.Problems) {
	s = &valuesSchema{}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		err = s.compile(document)
	}
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		problems.Warn(at, "chart",
			"what lies outside the schema, such as %s, is not read, so those values are not checked", outside.URL)
		dropReferences(document)
		err = s.compile(document)
	}
	if err != nil {
		problems.Add(at, "chart", "invalid schema: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return s, problems
}

func (s *valuesSchema) compile(document any) (err error) {
	const name = "file:///values.schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(s.compilePattern)
	compiler.AssertVocabs()
	compiler.RegisterVocabulary(&jsonschema.Vocabulary{
		URL:     "https://slipway.dev/meter",
		Compile: func(*jsonschema.CompilerContext, map[string]any) (jsonschema.SchemaExt, error) { return s, nil },
	})
	if err := compiler.AddResource(name, document); err != nil {
		return err
	}
	s.compiled, err = compiler.Compile(name)
	return err
}

// dropReferences deletes the $ref and $schema keywords that point outside a schema.
func dropReferences(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropReferences(item)
		}
	case map[string]any:
		for key, item := range value {
			address, isText := item.(string)
			externalRef := key == "$ref" && !strings.HasPrefix(address, "#")
			externalSchema := key == "$schema" && !strings.Contains(address, "json-schema.org/")
			if isText && (externalRef || externalSchema) {
				delete(value, key)
			}
			dropReferences(item)
		}
	}
}

// stopped carries a limit out of the library, which has no other way to be stopped.
type stopped struct{ error }

// Validate is called by the library for each part of the schema that it applies to a value.
func (s *valuesSchema) Validate(*jsonschema.ValidatorContext, any) {
	if err := s.meter.Spend(50); err != nil {
		panic(stopped{err})
	}
}

// schemaPattern is a regular expression of a schema, whose matches are metered.
type schemaPattern struct {
	*pattern.Pattern
	schema *valuesSchema
}

func (s *valuesSchema) compilePattern(source string) (jsonschema.Regexp, error) {
	compiled, err := pattern.Compile(source)
	if err != nil {
		return nil, err
	}
	return schemaPattern{compiled, s}, nil
}

// MatchString is called by the library, only while values are checked.
func (p schemaPattern) MatchString(text string) bool {
	matches, err := p.Match(text)
	if err != nil {
		panic(stopped{err})
	}
	if err := p.schema.meter.Spend(p.Steps(text, engine.MaxWork)); err != nil {
		panic(stopped{err})
	}
	return matches
}

func (s *valuesSchema) check(values map[string]any, meter *engine.Meter) (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer func() {
		switch stop := recover().(type) {
		case nil:
		case stopped:
			err = stop.error
		default:
			panic(stop)
		}
	}()
	s.meter = meter
	return s.compiled.Validate(values)
}

// checkValues validates merged values against the schemas of a chart and its subcharts. keys is the path to values.
func (r *run) checkValues(part *helm.Chart, values map[string]any, keys []string) {
	if part.Schema != nil {
		err := r.chart.schemas[string(part.Schema)].check(values, r.meter)
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			r.refuseValue(invalid, keys)
		} else if r.check(err) != nil {
			r.problems.Add(r.chart.position(part.ChartFullPath()+"/values.schema.json"), "chart", "%v", err)
		}
	}
	for _, sub := range part.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			r.checkValues(sub, own, append(slices.Clip(keys), sub.Name()))
		}
	}
}

// refuseValue reports the causes of a mismatch, each at the line of its value.
func (r *run) refuseValue(invalid *jsonschema.ValidationError, under []string) {
	for _, cause := range invalid.Causes {
		r.refuseValue(cause, under)
	}
	if len(invalid.Causes) > 0 || len(r.problems) >= maxProblems {
		return
	}
	keys := slices.Concat(under, invalid.InstanceLocation)
	reason := invalid.ErrorKind.LocalizedString(message.NewPrinter(language.English))
	if _, secret := follow(r.in.Values, keys); secret {
		reason = "it does not fit; " + notShown
	} else if extra, ok := invalid.ErrorKind.(*kind.AdditionalProperties); ok {
		for _, key := range extra.Properties {
			r.badValue(append(slices.Clip(keys), key), "there is no such value")
		}
		return
	}
	r.badValue(keys, reason)
}

func (r *run) badValue(keys []string, reason string) {
	name := strings.Join(append([]string{"values"}, keys...), ".")
	value, _ := follow(r.in.Values, keys)
	r.problems.Add(r.in.Locate(value.At), name, "%s: by the chart's schema, %s", name, reason)
}

// follow returns the deepest value that keys lead to, and whether that is a secret or lies in one.
func follow(node *v1.Node, keys []string) (*v1.Node, bool) {
	for _, key := range keys {
		next := node.Get(key)
		i, err := strconv.Atoi(key)
		if err == nil && node.Is(v1.ListNode) && i >= 0 && i < len(node.Items) {
			next = node.Items[i]
		}
		if node.Secret || next == nil {
			break
		}
		node = next
	}
	return node, node.Secret
}
