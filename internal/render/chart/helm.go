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
		"lookup":        func(_, _, _, _ string) map[string]any { return map[string]any{} },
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
	const operationsPerEngine = 2000
	if err := r.check(r.meter.Spend(operationsPerEngine + len(args))); err != nil {
		return nil, err
	}
	pipeline := function
	for i := range args {
		pipeline += fmt.Sprintf(" (index .Values %d)", i)
	}
	empty := &helm.Chart{Metadata: &helm.Metadata{Name: "call"}}
	return evaluate(empty, common.Values{"Values": args}, pipeline)
}

// evaluate has Helm's engine work out a pipeline in the context of a chart that has no templates.
func evaluate(part *helm.Chart, root common.Values, pipeline string) (result any, err error) {
	part.Templates = []*common.File{{Name: "templates/evaluate", Data: []byte("{{ " + pipeline + " | _result }}")}}
	engine := helmengine.Engine{CustomTemplateFuncs: template.FuncMap{
		"_result": func(value any) string {
			result = value
			return ""
		},
	}}
	_, err = engine.RenderWithContext(context.Background(), part, root)
	return result, err
}

// contextOf returns what the templates of a chart get as their dot. Those of its subcharts are in it, under Subcharts.
func contextOf(chosen *helm.Chart, root common.Values) (map[string]any, error) {
	bare := editable(chosen)
	dropTemplates(bare)
	result, err := evaluate(bare, root, ".")
	context, _ := result.(common.Values)
	delete(context, "Template") // Each file sets it.
	return context, err
}

func dropTemplates(part *helm.Chart) {
	part.Templates = nil
	for _, sub := range part.Dependencies() {
		dropTemplates(sub)
	}
}
