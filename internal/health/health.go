// Package health judges whether a live object is ready: by kstatus, or by the
// template's own rule for its kind.
package health

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/slipway-fleet/slipway/internal/revision"
)

// State is the health of an object, or of all in a cluster.
type State string

// The states of health.
const (
	Unknown     State = "Unknown"
	Progressing State = "Progressing"
	Healthy     State = "Healthy"
	Degraded    State = "Degraded"
)

// costLimit is the API server's own limit for one CEL rule.
const costLimit = 1_000_000

// Judge holds compiled rules. Its zero value has none.
type Judge struct{ rules map[schema.GroupKind]rule }

type rule struct{ healthy, failed cel.Program }

// NewJudge compiles rules.
func NewJudge(rules []revision.HealthRule) (Judge, error) {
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
		judge.rules[schema.GroupKind{Group: r.APIGroup, Kind: r.Kind}] = rule{healthy, failed}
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
	if t := ast.OutputType(); t != cel.BoolType && t != cel.DynType {
		return nil, fmt.Errorf("the expression gives %s, not true or false", t)
	}
	return env.Program(ast, cel.CostLimit(costLimit))
}

// Of returns an object's health, and why it is not healthy.
func (j Judge) Of(object *unstructured.Unstructured) (State, string) {
	kind := object.GroupVersionKind().GroupKind()
	if r, ok := j.rules[kind]; ok {
		return r.judge(object)
	}
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return Progressing, err.Error()
	case result.Status == status.FailedStatus:
		return Degraded, result.Message
	case result.Status != status.CurrentStatus:
		return Progressing, result.Message
	case kind == schema.GroupKind{Group: "batch", Kind: "Job"} && !Condition(object, "Complete"):
		return Progressing, "the Job has not completed" // kstatus is content once it runs.
	}
	return Healthy, ""
}

// judge takes an expression that fails, as one does on a status that is not there yet, for false.
func (r rule) judge(object *unstructured.Unstructured) (State, string) {
	if seen, ok, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration"); ok && seen < object.GetGeneration() {
		return Progressing, "its controller has not seen the latest change"
	}
	input := map[string]any{"self": object.Object}
	if failed, _, err := r.failed.Eval(input); err == nil && failed.Value() == true {
		return Degraded, "the template's failed rule holds"
	}
	healthy, _, err := r.healthy.Eval(input)
	switch {
	case err != nil:
		return Progressing, "the template's healthy rule does not hold: " + err.Error()
	case healthy.Value() != true:
		return Progressing, "the template's healthy rule does not hold"
	}
	return Healthy, ""
}

// Ended reports whether a Job or a Pod has run to its end, and why it has failed if it has.
func Ended(object *unstructured.Unstructured) (ended bool, failure string) {
	if object.GetKind() == "Pod" {
		phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
		if reason, _, _ := unstructured.NestedString(object.Object, "status", "reason"); phase == "Failed" {
			return true, cmp.Or(reason, "a container has failed")
		}
		return phase == "Succeeded", ""
	}
	if failed := condition(object, "Failed"); failed["status"] == "True" {
		reason, _ := failed["reason"].(string)
		return true, cmp.Or(reason, "the Job has failed")
	}
	return Condition(object, "Complete"), ""
}

// Condition reports whether an object's status has a condition that is true.
func Condition(object *unstructured.Unstructured, name string) bool {
	return condition(object, name)["status"] == "True"
}

func condition(object *unstructured.Unstructured, name string) map[string]any {
	conditions, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	list, _ := conditions.([]any)
	for _, item := range list {
		if condition, _ := item.(map[string]any); condition["type"] == name {
			return condition
		}
	}
	return nil
}
