package render

import (
	"encoding/json"

	"github.com/slipway-fleet/slipway/internal/blueprint"
	"github.com/slipway-fleet/slipway/internal/problem"
	"github.com/slipway-fleet/slipway/internal/revision"
	"github.com/slipway-fleet/slipway/internal/tree"
)

// Machines is what a spec remembers of its revision's blueprint.
type Machines struct {
	// Version is that of Kubernetes, which stays until the template asks for another.
	Version string `json:"version"`
	// Digest names the blueprint. A release that leaves it alone needs no SSH.
	Digest string `json:"digest"`
}

// HasMachines reports whether the kubeadm driver builds the cluster.
func (c *Cluster) HasMachines() bool {
	return c.Version != nil && c.Version.Document.Spec.Infrastructure.Driver == blueprint.Driver
}

// addBlueprint works out what the driver is to build, so that it never renders or merges anything itself.
func (c *Cluster) addBlueprint(b *builder, result *revision.Revision) {
	if !c.HasMachines() || b.problems.Failed() {
		return
	}
	in := blueprint.Input{Cluster: c.Spec.Name, At: c.at, Documents: b.forDriver}
	in.Settings = c.snapshot.Settings.Copy(func(n *tree.Node) { n.At = problem.Position{File: "profile " + c.Spec.Profile.Of()} })
	if c.Prior != nil {
		in.Pinned = c.Prior.Machines.Version
	}
	read, problems := blueprint.Read(in)
	if b.problems.Merge(problems); !problems.Failed() {
		result.Blueprint, _ = json.Marshal(read) // It was read from JSON.
		c.Spec.Machines = Machines{Version: read.Version, Digest: c.fleet.env.Key.Digest(result.Blueprint)}
	}
}
