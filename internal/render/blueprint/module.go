package blueprint

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// A module's section renders as two objects, so that a fleet shares the code, and a plan shows both.
const (
	ModuleKind    = "Module"
	VariablesKind = "Variables"
)

// Call is a module with one cluster's variables.
type Call struct {
	v1.Module
	// Values are the variables and the environment, with their secrets marked.
	Values *v1.Node
}

// CallIn returns the module call in a revision, or nil. No other section of its driver can hold objects of those kinds.
func CallIn(r *revision.Revision) (*Call, error) {
	for _, section := range r.Infrastructure {
		objects := section.Objects
		if section.Name == revision.PlatformSection || len(objects) != 2 || !objects[0].Is("slipway.dev", ModuleKind) {
			continue
		}
		var module struct{ Spec v1.Module }
		if err := json.Unmarshal(objects[0].JSON, &module); err != nil {
			return nil, fmt.Errorf("read the revision's module: %w", err)
		}
		var variables v1.Node
		if err := variables.UnmarshalJSON(objects[1].JSON); err != nil {
			return nil, fmt.Errorf("read the module's variables: %w", err)
		}
		for pointer, node := range variables.Walk() {
			node.Secret = slices.ContainsFunc(objects[1].Secrets, func(secret string) bool {
				return tree.Within(pointer, secret)
			})
		}
		return &Call{Module: module.Spec, Values: variables.Get("spec")}, nil
	}
	return nil, nil
}

// Secrets returns the texts among the values that no log or plan may show.
func (c *Call) Secrets() (secrets []string) {
	for _, node := range c.Values.Walk() {
		if node.Secret && node.Scalar() {
			secrets = append(secrets, node.Text)
		}
	}
	return secrets
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// CheckVariables returns the mistakes in what a module's body has printed. The names become code, so they must be plain
// identifiers.
func CheckVariables(module *v1.Module, values *v1.Node) (problems v1.Problems) {
	if !values.Is(v1.MapNode) || values.Secret {
		problems.Add(values.Where(), "", "the body of a module's section must be a map of its variables")
		return problems
	}
	reserved := []string{"source", "version", "providers", "count", "for_each", "depends_on", "lifecycle", "locals"}
	for _, value := range values.Items {
		name := value.Key
		switch {
		case slices.Contains(module.Env, name):
			if value.Kind >= v1.ListNode {
				problems.Add(value.At, name,
					"%s is an environment variable, so it must be text, not %s", name, value.Kind)
			}
		case !identifier.MatchString(name), slices.Contains(reserved, name):
			problems.Add(value.At, name, "%s cannot be the name of a module's variable", problem.Quote(name))
		}
	}
	return problems
}

// Outputs are the outputs of a module that describe its machines.
type Outputs struct {
	// Hosts have the fields of SSHHost documents, and an id each.
	Hosts    *v1.Node `json:"hosts,omitempty"`
	Endpoint string   `json:"endpoint,omitempty"`
	Bastion  string   `json:"bastion,omitempty"`
}

// IDs returns each host's id, by its address.
func (o Outputs) IDs() map[string]string {
	ids := map[string]string{}
	for _, host := range o.Hosts.Children() {
		ids[host.TextOf("host")] = host.TextOf("id")
	}
	return ids
}

// On returns a copy of the blueprint with a module's machines as its hosts.
func (b *Blueprint) On(outputs Outputs) (*Blueprint, v1.Problems) {
	whole := *b
	r := &reader{Blueprint: &whole, documents: map[string][]*v1.Node{}}
	if !outputs.Hosts.Is(v1.ListNode) {
		r.problems.Add(r.at, "", "the template has an SSHConfig, so the module needs an output hosts that is a list")
		return nil, r.problems
	}
	for _, host := range outputs.Hosts.Items {
		r.must(!host.Is(v1.MapNode) || host.TextOf("id") != "", r.at,
			"each host needs an id that changes when its machine is replaced, so that it can be drained first")
		r.documents[sshHost] = append(r.documents[sshHost], host.Without("id"))
	}
	if outputs.Endpoint != "" && r.Relayed() {
		r.Cluster.ControlPlaneEndpoint = outputs.Endpoint
		r.checkEndpoint(r.at)
	}
	if outputs.Bastion != "" && r.SSH.BastionHost == "" {
		r.SSH.BastionHost = outputs.Bastion
		r.readBastion(nil)
	}
	r.readHosts()
	return &whole, r.problems.In("the module's outputs").Sorted()
}
