package chart

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	helmengine "helm.sh/helm/v4/pkg/engine"
	kubeyaml "sigs.k8s.io/yaml"
)

// Helm's engine parses a whole chart for every render, and exports neither its functions nor a template's context.
// So it runs no chart here. It is only asked for contexts, and for the results of its rarer functions.

// rareFunctions are those that Helm's engine is asked for.
var rareFunctions = strings.Fields(`toToml mustToToml fromToml toYamlPretty mustToDuration
	durationSeconds durationMilliseconds durationMicroseconds durationNanoseconds
	durationMinutes durationHours durationDays durationWeeks durationRoundTo durationTruncateTo`)

// refusal is the error of a chart that calls fail, or lacks a value that it requires.
type refusal string

func (r refusal) Error() string { return string(r) }

// helmFunctions returns those that Helm adds to sprig's, or changes.
func (r *run) helmFunctions() template.FuncMap {
	all := template.FuncMap{
		"include": r.include,
		"tpl":     r.tpl,
		"fail":    func(message string) (string, error) { return "", refusal(message) },
		"required": func(message string, value any) (any, error) {
			if value == nil || value == "" {
				return nil, refusal(message)
			}
			return value, nil
		},
		"getHostByName": func(string) string { return "" },

		"mustToYaml": toYAML,
		"toYaml": func(value any) string {
			text, _ := toYAML(value) // In Helm, what cannot be encoded prints as nothing.
			return text
		},
		"fromYaml": decodeMap(fromYAML), "fromYamlArray": decodeList(fromYAML),
		"fromJson": decodeMap(json.Unmarshal), "fromJsonArray": decodeList(json.Unmarshal),
	}
	for _, name := range rareFunctions {
		all[name] = func(args ...any) (any, error) { return r.callHelm(name, args) }
	}
	return all
}

func toYAML(value any) (string, error) {
	text, err := kubeyaml.Marshal(value)
	return strings.TrimSuffix(string(text), "\n"), err
}

func fromYAML(text []byte, into any) error { return kubeyaml.Unmarshal(text, into) }

// decodeMap returns a function that tells of a failure under the key Error, which charts test for.
func decodeMap(unmarshal func([]byte, any) error) func(string) map[string]any {
	return func(text string) map[string]any {
		decoded := map[string]any{}
		if err := unmarshal([]byte(text), &decoded); err != nil {
			decoded["Error"] = err.Error()
		}
		return decoded
	}
}

// decodeList returns a function that tells of a failure in the only item.
func decodeList(unmarshal func([]byte, any) error) func(string) []any {
	return func(text string) []any {
		decoded := []any{}
		if err := unmarshal([]byte(text), &decoded); err != nil {
			return []any{err.Error()}
		}
		return decoded
	}
}

func (r *run) callHelm(function string, args []any) (any, error) {
	const operationsPerEngine, maxArgs = 2000, 2
	if len(args) > maxArgs {
		return nil, fmt.Errorf("it is given %d arguments", len(args))
	}
	if err := r.check(r.meter.Spend(operationsPerEngine)); err != nil {
		return nil, err
	}
	pipeline := function
	for i := range args {
		pipeline += fmt.Sprintf(" (index .Values %d)", i)
	}
	results, err := evaluate(&helm.Chart{Metadata: &helm.Metadata{Name: "call"}}, common.Values{"Values": args}, pipeline)
	return results[0], err
}

// evaluate has Helm's engine work out a pipeline in the context of each of partsOf a chart, whose templates it replaces.
func evaluate(whole *helm.Chart, root common.Values, pipeline string) ([]any, error) {
	parts := partsOf(whole)
	for i, part := range parts {
		text := fmt.Sprintf("{{ %s | _result %d }}", pipeline, i)
		part.Templates = []*common.File{{Name: fmt.Sprint("templates/", i), Data: []byte(text)}}
	}
	results := make([]any, len(parts))
	engine := helmengine.Engine{CustomTemplateFuncs: template.FuncMap{
		"_result": func(i int, value any) string {
			results[i] = value
			return ""
		},
	}}
	_, err := engine.RenderWithContext(context.Background(), whole, root)
	return results, err
}

// partsOf lists a chart's subcharts at any depth, each after its own, and last the chart itself.
func partsOf(whole *helm.Chart) (parts []*helm.Chart) {
	for _, sub := range whole.Dependencies() {
		parts = append(parts, partsOf(sub)...)
	}
	return append(parts, whole)
}

// contextsOf returns the dot of the templates of each of partsOf a chart. That of a library is nil.
func contextsOf(chosen *helm.Chart, root common.Values) ([]common.Values, error) {
	results, err := evaluate(editable(chosen), root, ".")
	contexts := make([]common.Values, len(results))
	for i, result := range results {
		contexts[i], _ = result.(common.Values)
		delete(contexts[i], "Template") // Each file sets it.
	}
	return contexts, err
}
