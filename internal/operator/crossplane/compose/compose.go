// Package compose runs the function pipeline of a Crossplane Composition. It is
// pure: other objects, and the functions that are not built in, are handed in.
package compose

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// Object is a Kubernetes object, or any other JSON map. Whole numbers in it are int64.
type Object = map[string]any

// Readiness is what a function says of a resource. It is empty if no function has said anything.
type Readiness string

// The values of Readiness.
const (
	Ready   Readiness = "True"
	Unready Readiness = "False"
)

// Resource is an XR, or a resource that is composed for it.
type Resource struct {
	Object     Object
	Connection map[string][]byte
	Ready      Readiness
}

// State is an XR with its composed resources, by their names in the Composition.
type State struct {
	Composite Resource
	Resources map[string]Resource
}

// Request is what a function is given. It must not change any of it.
type Request struct {
	Observed, Desired State
	Input, Context    Object
	// Required holds what the function has asked for, and Credentials the data of its Secrets, each by name.
	Required    map[string][]Object
	Credentials map[string]map[string][]byte

	seed  []byte
	trace *Trace
}

// Response is what a function returns.
type Response struct {
	Desired    State
	Context    Object
	Results    []Result
	Conditions []Condition
	// Requirements asks for the function to be called again with those objects.
	Requirements map[string]Selector
	// Stateless is true if it has left out the desired state, which it may do while it asks for requirements.
	Stateless bool
}

// Function is one step of a pipeline. An error stops the pipeline.
type Function func(context.Context, *Request) (*Response, error)

// Result is a message from a function.
type Result struct {
	v1.Problem
	Step string
}

// Condition is a condition for the status of the XR.
type Condition struct {
	Type, Status, Reason, Message string
	// ForClaim is true if the XR's claim shows it too.
	ForClaim bool
}

// Selector finds objects by labels, or one by its name. An empty name finds none. The namespace defaults to the XR's.
type Selector struct {
	APIVersion  string            `json:"apiVersion" required:"true"`
	Kind        string            `json:"kind" required:"true"`
	Namespace   string            `json:"namespace"`
	MatchName   *string           `json:"matchName"`
	MatchLabels map[string]string `json:"matchLabels"`
}

// The keys of the context that functions agree on.
const (
	environmentKey = "apiextensions.crossplane.io/environment"
	requiredKey    = "apiextensions.crossplane.io/extra-resources"
)

// respond returns a response that changes nothing. Its XR, maps and context are copies, which the function may change.
func (r *Request) respond() *Response {
	desired := State{Composite: r.Desired.Composite, Resources: map[string]Resource{}}
	desired.Composite.Object = clone(desired.Composite.Object)
	desired.Composite.Connection = map[string][]byte{}
	maps.Copy(desired.Composite.Connection, r.Desired.Composite.Connection)
	maps.Copy(desired.Resources, r.Desired.Resources)
	return &Response{Desired: desired, Context: clone(r.Context), Requirements: map[string]Selector{}}
}

func (r *Response) warn(at v1.Position, format string, args ...any) {
	p := v1.NewProblem(at, "", format, args...)
	p.Warning = true
	r.Results = append(r.Results, Result{Problem: p})
}

// clone returns a deep copy, which is never nil.
func clone(object Object) Object {
	if object == nil {
		return Object{}
	}
	return runtime.DeepCopyJSON(object)
}

// view gives an object the accessors of its metadata.
func view(object Object) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object}
}

func valueAt(object Object, keys ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, keys...)
	return value
}

func textAt(object Object, keys ...string) string {
	text, _ := valueAt(object, keys...).(string)
	return text
}

// FindCondition returns the condition of a type in an object's status, or nil.
func FindCondition(object Object, name string) Object {
	conditions, _ := valueAt(object, "status", "conditions").([]any)
	for _, item := range conditions {
		condition, _ := item.(Object)
		if condition["type"] == name {
			return condition
		}
	}
	return nil
}
