package opentofu

import (
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// A module does not say which resources make up a host. To replace one host at a time, the driver infers that from
// their attributes.

// resource is a managed resource in a plan, with the set of its string attributes before and after the change.
type resource struct {
	*tfjson.ResourceChange
	before, after map[string]bool
	// keys are the instance keys in its address, as in ["a"][0].
	keys string
}

func resourcesIn(shown *tfjson.Plan) (resources []resource) {
	texts := func(value any) map[string]bool {
		found := map[string]bool{}
		for _, node := range tree.From(value, v1.Position{}).Walk() {
			if node.Is(v1.StringNode) && node.Text != "" {
				found[node.Text] = true
			}
		}
		return found
	}
	for _, change := range shown.ResourceChanges {
		if change.Mode == tfjson.ManagedResourceMode {
			keys := strings.Join(instanceKeys.FindAllString(change.Address, -1), "")
			resources = append(resources, resource{
				ResourceChange: change,
				before:         texts(change.Change.Before),
				after:          texts(change.Change.After),
				keys:           keys,
			})
		}
	}
	return resources
}

func (r resource) changes() bool  { return !r.Change.Actions.NoOp() }
func (r resource) creates() bool  { return slices.Contains(r.Change.Actions, tfjson.ActionCreate) }
func (r resource) destroys() bool { return slices.Contains(r.Change.Actions, tfjson.ActionDelete) }

// providesID reports whether a host's id comes from the resource as it is now.
func (r resource) providesID(host *v1.Node) bool {
	const shortestPart = 8 // A shorter id may be within another by chance.
	id := host.TextOf("id")
	own := idOf(r.ResourceChange)
	return r.before[id] || len(own) >= shortestPart && strings.Contains(id, own)
}

// mentions reports whether the resource has, or will have, a value that names a host.
func (r resource) mentions(host *v1.Node) bool {
	return r.providesID(host) || slices.ContainsFunc(hostKeys(), func(key string) bool {
		return r.before[host.TextOf(key)] || r.after[host.TextOf(key)]
	})
}

// drops reports whether an update takes a host's address out of the resource, as from a firewall's rule, or may do so.
func (r resource) drops(host *v1.Node) bool {
	has := func(texts map[string]bool, name string) bool {
		for text := range texts {
			if text == name || strings.HasPrefix(text, name+"/") || strings.HasPrefix(text, name+":") {
				return true
			}
		}
		return false
	}
	return r.Change.Actions.Update() && slices.ContainsFunc(hostKeys(), func(key string) bool {
		name := host.TextOf(key)
		return name != "" && has(r.before, name) && !has(r.after, name)
	})
}

// hostKeys returns the fields that name a host.
func hostKeys() []string { return []string{"id", "host", "nodeAddress", "nodeName"} }

// owners maps the address of each changing resource to the address of the host that it belongs to, if there is exactly
// one. The first of these rules that matches any host decides:
//
//  1. The host's id comes from the resource.
//  2. The resource mentions the host.
//  3. The host's machine mentions the resource's id.
//  4. The host's machine has the same instance keys.
func owners(resources []resource, hosts []*v1.Node) map[string]string {
	machines := make([][]resource, len(hosts))
	for i, host := range hosts {
		machines[i] = slices.DeleteFunc(slices.Clone(resources), func(r resource) bool {
			carriesOther := func(other *v1.Node) bool { return other != host && r.providesID(other) }
			return !r.providesID(host) || slices.ContainsFunc(hosts, carriesOther)
		})
	}
	tests := []func(r resource, host int) bool{
		func(r resource, host int) bool { return r.providesID(hosts[host]) },
		func(r resource, host int) bool { return r.mentions(hosts[host]) },
		func(r resource, host int) bool {
			return slices.ContainsFunc(machines[host], func(machine resource) bool {
				return machine.before[idOf(r.ResourceChange)]
			})
		},
		func(r resource, host int) bool {
			return r.keys != "" && slices.ContainsFunc(machines[host], func(machine resource) bool {
				return machine.keys == r.keys && machine.changes() && (machine.creates() || r.destroys())
			})
		},
	}
	owned := map[string]string{}
	for _, r := range resources {
		if !r.changes() {
			continue
		}
		var candidates []string
		for _, matches := range tests {
			for i, host := range hosts {
				if matches(r, i) {
					candidates = append(candidates, host.TextOf("host"))
				}
			}
			if candidates != nil {
				break
			}
		}
		if len(candidates) == 1 {
			owned[r.Address] = candidates[0]
		}
	}
	return owned
}

// isLogical reports whether a resource exists only in the state or on the server, so that no machine runs on it.
func (r resource) isLogical() bool {
	provider := r.ProviderName[strings.LastIndex(r.ProviderName, "/")+1:]
	return slices.Contains([]string{"terraform", "null", "random", "time", "tls", "local", "cloudinit"}, provider)
}
