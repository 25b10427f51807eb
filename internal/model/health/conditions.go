package health

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

const notObserved = "its controller has not seen the latest change"

// The types of condition that many controllers share.
var (
	// goodConditions must be True where an object has them.
	goodConditions = []string{
		"Ready",
		"Available",
		"Healthy",
		"Synced",
		"Reconciled",
		"Installed",
		"Established",
		"Accepted",
		"Programmed",
		"ResolvedRefs",
		"Valid",
		"Scheduled",
		"AbleToScale",
	}
	// badConditions tell of a failure when they are True. So does any whose type ends in Error.
	badConditions = []string{"Stalled", "Degraded", "Failed"}
)

// The words, in lower case, that many controllers have for a phase.
var (
	failedPhases  = []string{"failed", "failure", "error", "degraded", "lost", "faulted"}
	pendingPhases = []string{"pending", "progressing", "provisioning", "creating", "initializing", "updating", "missing", "unknown"}
)

// condition is one entry of a status's conditions.
type condition map[string]any

func (c condition) text(key string) string {
	value, _ := c[key].(string)
	return value
}

// holds reports whether the condition is true. Argo CD lists only those that are, and gives them no status.
func (c condition) holds() bool { return c.text("status") == "True" || c["status"] == nil }

// tellsOfFailure reports whether a good condition is false because something has failed, and not because it is early.
func (c condition) tellsOfFailure() bool {
	reason := c.text("reason")
	return !c.holds() && slices.Contains(goodConditions, c.text("type")) && (strings.Contains(reason, "Fail") || strings.Contains(reason, "Error"))
}

func (c condition) String() string {
	description := fmt.Sprintf("its condition %s is %s", c.text("type"), cmp.Or(c.text("status"), "True"))
	message := c.text("message")
	if message != "" {
		return description + ": " + message
	}
	return description
}

func listAt(object map[string]any, path ...string) (items []map[string]any) {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	list, _ := value.([]any)
	for _, item := range list {
		item, ok := item.(map[string]any)
		if ok {
			items = append(items, item)
		}
	}
	return items
}

// conditions includes those that a route of the Gateway API has for each of its parents.
func conditions(object *unstructured.Unstructured) (all []condition) {
	items := listAt(object.Object, "status", "conditions")
	for _, parent := range listAt(object.Object, "status", "parents") {
		items = append(items, listAt(parent, "conditions")...)
	}
	for _, item := range items {
		all = append(all, item)
	}
	return all
}

func conditionNamed(object *unstructured.Unstructured, name string) condition {
	for _, c := range conditions(object) {
		if c.text("type") == name {
			return c
		}
	}
	return nil
}

// Condition reports whether an object's status has a condition that is true.
func Condition(object *unstructured.Unstructured, name string) bool {
	return conditionNamed(object, name).text("status") == "True"
}

// LacksStatus reports whether nothing has been written to an object's status. An empty list or a zero is nothing.
func LacksStatus(object *unstructured.Unstructured) bool { return blank(object.Object["status"]) }

func blank(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			if !blank(inner) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || value == "" || value == int64(0)
}

// staleStatus reports whether the status says that it is of an earlier generation.
func staleStatus(object *unstructured.Unstructured) bool {
	status, _ := object.Object["status"].(map[string]any)
	seen, told := observedGeneration(status)
	return told && seen < object.GetGeneration()
}

// staleConditions reports the same of its conditions. Controllers leave minor ones as they
// were, so Ready decides where there is one. Otherwise the good ones and the newest must be current.
func staleConditions(object *unstructured.Unstructured) bool {
	seen, told := observedGeneration(conditionNamed(object, "Ready"))
	if told && seen > 0 {
		return seen < object.GetGeneration()
	}
	var newest int64
	for _, c := range conditions(object) {
		seen, _ := observedGeneration(c)
		if seen > 0 && seen < object.GetGeneration() && slices.Contains(goodConditions, c.text("type")) {
			return true
		}
		newest = max(newest, seen)
	}
	return newest > 0 && newest < object.GetGeneration()
}

// observedGeneration also reads one that is written as text, as Argo Rollouts and Istio do.
func observedGeneration(holder map[string]any) (generation int64, told bool) {
	switch value := holder["observedGeneration"].(type) {
	case int64:
		return value, true
	case string:
		generation, err := strconv.ParseInt(value, 10, 64)
		return generation, err == nil
	}
	return 0, false
}

func byConditions(object *unstructured.Unstructured) (v1.Health, string) {
	all := conditions(object)
	for _, c := range all {
		if c.holds() && (slices.Contains(badConditions, c.text("type")) || strings.HasSuffix(c.text("type"), "Error")) {
			return v1.HealthDegraded, c.String()
		}
	}
	for _, c := range all {
		if !c.holds() && slices.Contains(goodConditions, c.text("type")) {
			return v1.HealthProgressing, c.String()
		}
	}
	return v1.HealthHealthy, ""
}

// phaseFields are those in which controllers sum a status up in one word. failureFields count only when they tell of a failure.
var (
	phaseFields   = []string{"status.phase", "status.state", "status.health.status"}
	failureFields = []string{"status.operationState.phase", "status.robustness"}
)

func byPhase(object *unstructured.Unstructured) (v1.Health, string) {
	for _, field := range slices.Concat(phaseFields, failureFields) {
		phase := text(object, strings.Split(field, ".")...)
		if slices.Contains(failedPhases, strings.ToLower(phase)) {
			return v1.HealthDegraded, field + " is " + phase
		}
	}
	for _, field := range phaseFields {
		phase := text(object, strings.Split(field, ".")...)
		if slices.Contains(pendingPhases, strings.ToLower(phase)) {
			return v1.HealthProgressing, field + " is " + phase
		}
	}
	ready, told, _ := unstructured.NestedBool(object.Object, "status", "ready")
	if told && !ready {
		return v1.HealthProgressing, "status.ready is false"
	}
	return v1.HealthHealthy, ""
}
