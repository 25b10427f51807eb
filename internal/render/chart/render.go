package chart

import (
	"fmt"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/render/engine"
)

// Input is all that a chart's output depends on.
type Input struct {
	Release, Namespace string
	// Values is a map. Locate turns the positions in it into the author's.
	Values *v1.Node
	Locate func(v1.Position) v1.Position
	// Tamed is what Values would be if the form's answers had gone through Tame. It may be nil.
	Tamed *v1.Node
	// Kubernetes is the cluster's version, and APIVersions what it serves beyond that version's own.
	Kubernetes  string
	APIVersions []string
	Facts
	Entropy Entropy
	// Unrotated is what Values would be without the rotation of a generated value that they hold. It may be nil.
	Unrotated *v1.Node
	// Cancel, once it is closed, stops the render.
	Cancel <-chan struct{}
	// Lease is the memory of the cluster's render. It may be nil.
	Lease *engine.Lease
}

// Output is what a chart has printed.
type Output struct {
	Objects  []Object
	Problems v1.Problems
	// Usage is what the render costs a cluster, even if the Output is shared. Exhausted is true if it has exceeded a
	// limit.
	Usage     engine.Usage
	Exhausted bool
	// Drew is true if the chart has used the cluster's Entropy.
	Drew bool
	// Draws are for the Entropy of the cluster's next render.
	Draws []Draw
	Asked Questions
	// Found is that of the input, with any rotation made in it.
	Found map[v1.Lookup][]v1.Object
}

// Render renders the chart. Clusters with equal inputs share one Output, unless the chart has used their Entropy.
func (c *Chart) Render(in Input) *Output {
	defer in.Lease.Shrink(in.Lease.Used())
	if in.Lease.Overdrawn() || in.rotates() { // With an overdrawn lease, a shared render may be waiting for this one.
		out, _ := c.render(in)
		return out
	}
	own := false
	out := c.renders.Get(in.Key(), func() (*Output, int) {
		own = true
		return c.render(in)
	})
	if !own && (out.Drew || out.Problems != nil) {
		out, _ = c.render(in)
	}
	return out
}

// Key is the same for inputs that differ only in their Entropy.
func (in Input) Key() string {
	var key strings.Builder
	fmt.Fprintf(&key,
		"%q %q %q %q %s %s", in.Release, in.Namespace, in.Kubernetes, in.APIVersions, in.Facts.Key(), in.Values.AppendJSON(nil))
	if in.Tamed != nil {
		key.Write(in.Tamed.AppendJSON(nil))
	}
	for pointer, node := range in.Values.Walk() {
		if node.Secret {
			fmt.Fprintf(&key, " %q", pointer)
		}
	}
	return key.String()
}

func (c *Chart) render(in Input) (out *Output, size int) {
	r, draws, drew := c.runWithOwnObjects(in)
	out = &Output{Usage: r.meter.Usage(), Exhausted: r.exceeded != nil, Found: r.in.Found}
	if out.Exhausted {
		r.asked.Secret = r.asked.Lookups // No trial can tell which they are.
	} else {
		r.checkValuesStayData()
		r.hideSecrets()
	}
	out.Asked = r.asked
	if r.problems != nil {
		out.Problems = r.problems
		return out, 0
	}
	inNamespace(r.objects, in.Namespace)
	out.Objects = withoutRepeatedCRDs(r.objects)
	out.Drew = drew
	if out.Drew {
		out.Draws = draws
	}
	return out, sizeOf(r.objects)
}

func sizeOf(objects []Object) (bytes int) {
	for _, o := range objects {
		bytes += max(len(o.JSON), 1024)
	}
	return bytes
}

// counterparts returns, for each object of a run, the one that a trial has printed in its place, or nil.
func (r *run) counterparts(trial *run) []*v1.Node {
	counts := map[string]int{}
	printed := map[string][]*v1.Node{}
	for _, o := range r.objects {
		counts[o.file]++
	}
	for _, o := range trial.objects {
		printed[o.file] = append(printed[o.file], o.Root)
	}
	others := make([]*v1.Node, len(r.objects))
	for i, o := range r.objects {
		if len(printed[o.file]) == counts[o.file] {
			others[i] = printed[o.file][o.number]
		}
	}
	return others
}
