package opentofu

import (
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// A module does not say which resources make up a host. To replace one host at a time, the driver reads that from their values.

// resource is one in a plan, with the texts among its attributes.
type resource struct {
	*tfjson.ResourceChange
	before, after map[string]bool
	// keys are those in its address, as in ["a"][0].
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
			resources = append(resources, resource{change, texts(change.Change.Before), texts(change.Change.After), keys})
		}
	}
	return resources
}

func (r resource) changes() bool  { return !r.Change.Actions.NoOp() }
func (r resource) creates() bool  { return slices.Contains(r.Change.Actions, tfjson.ActionCreate) }
func (r resource) destroys() bool { return slices.Contains(r.Change.Actions, tfjson.ActionDelete) }

// carries reports whether a host's id comes from the resource as it is now.
func (r resource) carries(host *v1.Node) bool {
	const shortestPart = 8 // A shorter id may be within another by chance.
	id, own := host.TextOf("id"), idOf(r.ResourceChange)
	return r.before[id] || len(own) >= shortestPart && strings.Contains(id, own)
}

// mentions reports whether the resource has, or will have, a value that names a host.
func (r resource) mentions(host *v1.Node) bool {
	return r.carries(host) || slices.ContainsFunc(hostKeys(), func(key string) bool {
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

// owners returns, by the address of each resource that belongs to exactly one of some hosts, that host's address. A resource
// belongs to the host that it names. Failing that, it belongs to the host whose machine names it, and then to the one whose machine has its key.
func owners(resources []resource, hosts []*v1.Node) map[string]string {
	machines := make([][]resource, len(hosts))
	for i, host := range hosts {
		machines[i] = slices.DeleteFunc(slices.Clone(resources), func(r resource) bool {
			return !r.carries(host) || slices.ContainsFunc(hosts, func(other *v1.Node) bool { return other != host && r.carries(other) })
		})
	}
	tests := []func(r resource, host int) bool{
		func(r resource, host int) bool { return r.carries(hosts[host]) },
		func(r resource, host int) bool { return r.mentions(hosts[host]) },
		func(r resource, host int) bool {
			return slices.ContainsFunc(machines[host], func(machine resource) bool { return machine.before[idOf(r.ResourceChange)] })
		},
		func(r resource, host int) bool {
			return r.keys != "" && slices.ContainsFunc(machines[host], func(machine resource) bool {
				return machine.keys == r.keys && machine.changes() && (machine.creates() || r.destroys())
			})
		},
	}
	owned := map[string]string{}
	for _, r := range resources {
		var candidates []string
		for i := 0; i < len(tests) && candidates == nil && r.changes(); i++ {
			for j, host := range hosts {
				if tests[i](r, j) {
					candidates = append(candidates, host.TextOf("host"))
				}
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
