package kubeadm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-fleet/slipway/internal/provision/remote"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// labelNodes sets the labels and taints of all nodes. It retries, since a controller may change a Node meanwhile.
func (u updater) labelNodes(ctx context.Context) error {
	const attempts = 5
	var patchErr error
	for range attempts {
		nodes, _, err := u.nodes(ctx)
		if err != nil {
			return err
		}
		patchErr = u.patchNodes(ctx, nodes)
		if patchErr == nil {
			break
		}
	}
	if patchErr != nil {
		return fmt.Errorf("set labels and taints: %w", patchErr)
	}
	return u.save(ctx, func() {
		for _, h := range u.pick(staying, member) {
			h.Cordoned = false
			u.state.Nodes[h.Host.Host] = h.node
		}
	})
}

func (u updater) patchNodes(ctx context.Context, nodes map[string]*corev1.Node) error {
	for _, h := range u.pick(staying, member) {
		patch := u.nodePatch(h, nodes[h.Name])
		if patch == nil {
			continue
		}
		u.Log(h.Host.Host, "setting its labels and taints")
		if err := u.do(ctx, u.leader(), "patch-node", remote.Values{"node": h.Name, "patch": string(patch)}); err != nil {
			return err
		}
	}
	return nil
}

// nodePatch returns the merge patch that sets a Node's desired labels and taints, and removes those that Slipway set
// before and no longer wants. It returns nil if nothing differs.
func (r *run) nodePatch(h *host, n *corev1.Node) []byte {
	if n == nil {
		return nil
	}
	before := r.state.Nodes[h.Host.Host].Host
	wanted := maps.Clone(h.Labels)
	if controlPlane(h) {
		wanted = map[string]string{blueprint.ControlPlaneKey: ""}
		maps.Copy(wanted, h.Labels)
	}
	labels := map[string]*string{}
	for key := range before.Labels {
		_, stays := wanted[key]
		_, has := n.Labels[key]
		if has && !stays {
			labels[key] = nil
		}
	}
	for key, value := range wanted {
		has, ok := n.Labels[key]
		if !ok || has != value {
			labels[key] = &value
		}
	}
	taints := slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool {
		named := func(own blueprint.Taint) bool { return own.Key == t.Key && own.Effect == string(t.Effect) }
		same := slices.Contains(h.Taints, blueprint.Taint{Key: t.Key, Value: t.Value, Effect: string(t.Effect)})
		return !same && slices.ContainsFunc(slices.Concat(before.Taints, h.Taints), named)
	})
	changed := len(taints) != len(n.Spec.Taints)
	for _, own := range h.Taints {
		t := corev1.Taint{Key: own.Key, Value: own.Value, Effect: corev1.TaintEffect(own.Effect)}
		if !slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) }) {
			taints = append(taints, t)
			changed = true
		}
	}
	spec := object{"taints": taints}
	if h.Cordoned {
		spec["unschedulable"] = false
	} else if len(labels) == 0 && !changed {
		return nil
	}
	// The patch replaces the whole list of taints, which controllers change too. resourceVersion guards against that.
	metadata := object{"labels": labels, "resourceVersion": n.ResourceVersion}
	patch, _ := json.Marshal(object{"metadata": metadata, "spec": spec})
	return patch
}
