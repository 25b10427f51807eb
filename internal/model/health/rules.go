package health

import (
	"errors"
	"fmt"
	"strings"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// costLimit is the API server's own limit for one CEL rule.
const costLimit = 1_000_000

// Judge holds compiled rules. Its zero value has none.
type Judge struct{ rules map[schema.GroupKind]rule }

type rule struct {
	healthy, failed cel.Program
	// readsConditions tells that the rule must not be given stale ones. One that reads none is the way round a controller that never renews them.
	readsConditions bool
}

// NewJudge compiles rules.
func NewJudge(rules []v1.HealthRule) (Judge, error) {
	judge := Judge{map[schema.GroupKind]rule{}}
	for _, r := range rules {
		healthy, err := compile(r.Healthy)
		if err != nil {
			return Judge{}, fmt.Errorf("healthy: %w", err)
		}
		failed, err := compile(r.Failed)
		if err != nil {
			return Judge{}, fmt.Errorf("failed: %w", err)
		}
		judge.rules[schema.GroupKind{Group: r.APIGroup, Kind: r.Kind}] = rule{healthy, failed, strings.Contains(r.Healthy, "conditions")}
	}
	return judge, nil
}

func compile(expression string) (cel.Program, error) {
	if expression == "" {
		expression = "false"
	}
	env, err := cel.NewEnv(cel.Variable("self", cel.DynType), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true))
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	t := ast.OutputType()
	if t != cel.BoolType && t != cel.DynType {
		return nil, fmt.Errorf("the expression gives %s, not true or false", t)
	}
	return env.Program(ast, cel.CostLimit(costLimit))
}

// judge takes an expression that fails, as one does on a status that is not there yet, for false.
func (r rule) judge(object *unstructured.Unstructured) (v1.Health, string) {
	if staleStatus(object) || r.readsConditions && staleConditions(object) {
		return v1.HealthProgressing, notObserved
	}
	input := map[string]any{"self": object.Object}
	if failed, _, err := r.failed.Eval(input); err == nil && failed.Value() == true {
		return v1.HealthDegraded, "the template's failed rule holds"
	}
	healthy, _, err := r.healthy.Eval(input)
	switch {
	case err != nil:
		return v1.HealthProgressing, "the template's healthy rule does not hold: " + err.Error()
	case healthy.Value() != true:
		return v1.HealthProgressing, "the template's healthy rule does not hold"
	}
	return v1.HealthHealthy, ""
}
