package function

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/protobuf/types/known/structpb"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// translator keeps the first error of many conversions.
type translator struct{ err error }

func (t *translator) message(object compose.Object) *structpb.Struct {
	if object == nil {
		return nil
	}
	message, err := structpb.NewStruct(object)
	t.err = cmp.Or(t.err, err)
	return message
}

// object converts through JSON, which restores integers: the protocol has only floats.
func (t *translator) object(message *structpb.Struct) compose.Object {
	if message == nil {
		return nil
	}
	text, err := message.MarshalJSON()
	if err != nil {
		t.err = cmp.Or(t.err, err)
		return nil
	}
	var node v1.Node
	if err := node.UnmarshalJSON(text); err != nil {
		t.err = cmp.Or(t.err, err)
		return nil
	}
	object, _ := tree.Value(&node).(compose.Object)
	return object
}

func (t *translator) state(s compose.State) *fnv1.State {
	resource := func(r compose.Resource) *fnv1.Resource {
		ready := map[compose.Readiness]fnv1.Ready{
			compose.Ready: fnv1.Ready_READY_TRUE, compose.Unready: fnv1.Ready_READY_FALSE,
		}[r.Ready]
		return &fnv1.Resource{Resource: t.message(r.Object), ConnectionDetails: r.Connection, Ready: ready}
	}
	state := &fnv1.State{Composite: resource(s.Composite), Resources: map[string]*fnv1.Resource{}}
	for name, r := range s.Resources {
		state.Resources[name] = resource(r)
	}
	return state
}

func encode(r *compose.Request) (*fnv1.RunFunctionRequest, error) {
	var t translator
	request := &fnv1.RunFunctionRequest{
		Meta: &fnv1.RequestMeta{Capabilities: []fnv1.Capability{
			fnv1.Capability_CAPABILITY_CAPABILITIES, fnv1.Capability_CAPABILITY_REQUIRED_RESOURCES,
			fnv1.Capability_CAPABILITY_CREDENTIALS, fnv1.Capability_CAPABILITY_CONDITIONS,
		}},
		Observed:          t.state(r.Observed),
		Desired:           t.state(r.Desired),
		Input:             t.message(r.Input),
		Context:           t.message(r.Context),
		RequiredResources: map[string]*fnv1.Resources{}, Credentials: map[string]*fnv1.Credentials{},
	}
	for name, objects := range r.Required {
		list := &fnv1.Resources{}
		for _, object := range objects {
			list.Items = append(list.Items, &fnv1.Resource{Resource: t.message(object)})
		}
		request.RequiredResources[name] = list
	}
	request.ExtraResources = request.RequiredResources //nolint:staticcheck // Older functions read only this.
	for name, data := range r.Credentials {
		request.Credentials[name] = &fnv1.Credentials{
			Source: &fnv1.Credentials_CredentialData{CredentialData: &fnv1.CredentialData{Data: data}},
		}
	}
	if t.err != nil {
		return nil, t.err
	}
	return request, nil
}

func decode(answer *fnv1.RunFunctionResponse) (*compose.Response, error) {
	var t translator
	resource := func(r *fnv1.Resource) compose.Resource {
		ready := map[fnv1.Ready]compose.Readiness{
			fnv1.Ready_READY_TRUE: compose.Ready, fnv1.Ready_READY_FALSE: compose.Unready,
		}[r.GetReady()]
		return compose.Resource{Object: t.object(r.GetResource()), Connection: r.GetConnectionDetails(), Ready: ready}
	}
	response := &compose.Response{
		Desired: compose.State{
			Composite: resource(answer.GetDesired().GetComposite()), Resources: map[string]compose.Resource{},
		},
		Context:      t.object(answer.GetContext()),
		Requirements: map[string]compose.Selector{},
		Stateless:    answer.GetDesired() == nil,
	}
	for _, result := range answer.GetResults() {
		if result.GetSeverity() == fnv1.Severity_SEVERITY_FATAL {
			return nil, errors.New(result.GetMessage())
		}
		response.Results = append(response.Results, compose.Result{
			Problem: v1.Problem{
				Message: result.GetMessage(), Warning: result.GetSeverity() != fnv1.Severity_SEVERITY_NORMAL,
			},
		})
	}
	for name, r := range answer.GetDesired().GetResources() {
		response.Desired.Resources[name] = resource(r)
	}
	for _, c := range answer.GetConditions() {
		statuses := map[fnv1.Status]string{
			fnv1.Status_STATUS_CONDITION_TRUE: "True", fnv1.Status_STATUS_CONDITION_FALSE: "False",
		}
		status := cmp.Or(statuses[c.GetStatus()], "Unknown")
		response.Conditions = append(response.Conditions, compose.Condition{
			Type:     c.GetType(),
			Status:   status,
			Reason:   c.GetReason(),
			Message:  c.GetMessage(),
			ForClaim: c.GetTarget() == fnv1.Target_TARGET_COMPOSITE_AND_CLAIM,
		})
	}
	selectors := map[string]*fnv1.ResourceSelector{}
	maps.Copy(selectors, answer.GetRequirements().GetExtraResources()) //nolint:staticcheck // Older functions write only this.
	maps.Copy(selectors, answer.GetRequirements().GetResources())
	for name, s := range selectors {
		selector := compose.Selector{
			APIVersion:  s.GetApiVersion(),
			Kind:        s.GetKind(),
			Namespace:   s.GetNamespace(),
			MatchLabels: s.GetMatchLabels().GetLabels(),
		}
		if byName, ok := s.GetMatch().(*fnv1.ResourceSelector_MatchName); ok {
			selector.MatchName = &byName.MatchName
		}
		response.Requirements[name] = selector
	}
	if t.err != nil {
		return nil, fmt.Errorf("read its response: %s", t.err.Error())
	}
	return response, nil
}
