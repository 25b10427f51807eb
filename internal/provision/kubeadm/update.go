package kubeadm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
	"github.com/slipway-fleet/slipway/internal/render/blueprint"
)

// switchSandbox gives the hosts the pause image of a new version or repository, once one of them has got it. No pod starts without it.
func (r *run) switchSandbox(ctx context.Context) error {
	h := r.pick(staying, controlPlane)[0]
	pause := h.facts["pause"]
	if pause == r.state.Sandbox {
		return nil
	}
	return r.Step("switch to "+pause, func() error {
		if err := r.do(ctx, h, "pull", remote.Values{"pause": pause, "kubeadm.yaml": r.initConfig(h, r.want.Version, nil)}); err != nil {
			return err
		}
		if err := r.save(ctx, func() { r.state.Sandbox = pause }); err != nil {
			return err
		}
		return together(r.pick(staying), func(h *host) error { return r.configure(ctx, h) })
	})
}

// upgrade takes one node at a time, the control planes first: kubeadm would let a worker overtake them.
func (r *run) upgrade(ctx context.Context) error {
	// A control plane that is leaving has not been prepared, and must still not be older than a kubelet.
	late := r.pick(not(staying), member, controlPlane, r.outdated)
	if err := r.inTurn("prepare %s", late, func(h *host) error { return r.prepare(ctx, h) }); err != nil {
		return err
	}
	hosts := slices.Concat(r.pick(member, controlPlane, r.outdated), r.pick(staying, member, not(controlPlane), r.outdated))
	return r.disturbing(ctx, "upgrade %s to "+r.want.Version, hosts, func(h *host) error {
		nodes, _, err := r.nodes(ctx)
		if err != nil {
			return err
		}
		if err := r.upgradeComponents(ctx, h); err != nil {
			return err
		}
		await := remote.Values{"node": h.Name, "ready": ""}
		if isReady(nodes[h.Name]) {
			await["ready"] = string(corev1.ConditionTrue)
		}
		if len(nodes) > 1 && nodes[h.Name] != nil { // The only node's pods would have nowhere to go.
			await["uncordon"], err = "", r.drain(ctx, h)
		}
		for _, part := range []func() error{
			func() error { return r.install(ctx, h, "kubelet", "kubectl") },
			func() error { return r.restartKubelet(ctx, h) },
			func() error { return r.do(ctx, r.leader(), "await-node", await) },
			func() error { return r.do(ctx, h, "record", remote.Values{"mark.version": r.want.Version}) },
			func() error { return r.probe(ctx, h) },
		} {
			if err == nil {
				err = part()
			}
		}
		return err
	})
}

func (r *run) upgradeComponents(ctx context.Context, h *host) error {
	values, leads := remote.Values{"upgrade.yaml": r.upgradeConfig()}, r.built.Version != r.want.Version
	if leads {
		values["kubeadm.yaml"] = r.initConfig(h, r.built.Version, nil)
	}
	if controlPlane(h) && !r.controlPlaneDiffers(h) { // kubeadm writes the static pods anew, which is no edit by hand.
		maps.Copy(values, r.controlPlaneMarks())
	}
	if err := r.do(ctx, h, "upgrade", values); err != nil || !leads {
		return err
	}
	upgraded := *r.built
	upgraded.Version = r.want.Version
	return r.save(ctx, func() { r.built = &upgraded })
}

func isReady(n *corev1.Node) bool {
	return n != nil && slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (r *run) drain(ctx context.Context, h *host) error {
	const longest = 12 * time.Minute // Each, so that both fit in one script.
	patience := r.want.Patience[h.Role]
	seconds := func(d time.Duration) string { return fmt.Sprint(int(min(cmp.Or(d, longest), longest).Seconds())) }
	values := remote.Values{"node": h.Name, "drain": seconds(patience.Drain)}
	if h.leaving {
		values["detach"] = seconds(patience.Detach)
	}
	return r.do(ctx, r.leader(), "drain", values)
}

func (r *run) restartKubelet(ctx context.Context, h *host) error {
	address, port := fmt.Sprint(cmp.Or[any](r.want.Kubelet["healthzBindAddress"], "127.0.0.1")), fmt.Sprint(cmp.Or[any](r.want.Kubelet["healthzPort"], 10248))
	values := remote.Values{"mark.kubelet": r.kubeletMark(h), "health": ""}
	if port != "0" {
		values["health"] = "http://" + net.JoinHostPort(address, port) + "/healthz"
	}
	return r.do(ctx, h, "kubelet", r.withConfig(h, values))
}

// reconfigure applies changed settings to one node at a time, so that a bad one stops at the first.
func (r *run) reconfigure(ctx context.Context) error {
	err := r.inTurn("restart the kubelet of %s with its settings", r.pick(staying, member, r.kubeletNeedsRestart), func(h *host) error { return r.restartKubelet(ctx, h) })
	if err != nil {
		return err
	}
	err = r.disturbing(ctx, "apply the control plane's settings to %s", r.pick(staying, member, r.controlPlaneDiffers), func(h *host) error {
		values := r.controlPlaneMarks()
		if h.facts["mark.etcd"] != values["mark.etcd"] {
			values["etcd"] = ""
		}
		return r.do(ctx, h, "control-plane", r.withConfig(h, values))
	})
	if err != nil || r.state.Published == r.publishedMark() {
		return err
	}
	return r.Step("store the settings in the cluster", func() error {
		var addons []string
		was, is := r.built, r.want
		differ := func(a, b any) bool {
			return was.Cluster.ImageRepository != is.Cluster.ImageRepository || !document.Same(a, b)
		}
		if !is.Cluster.DNS.Disabled && differ(was.Cluster.DNS, is.Cluster.DNS) {
			addons = append(addons, "coredns")
		}
		if !is.Cluster.Proxy.Disabled && differ([]any{was.Cluster.Proxy, was.Proxy}, []any{is.Cluster.Proxy, is.Proxy}) {
			addons = append(addons, "kube-proxy")
		}
		if err := r.do(ctx, r.leader(), "publish", r.withConfig(r.leader(), remote.Values{"addons": lines(addons...)})); err != nil {
			return err
		}
		return r.save(ctx, func() { r.state.Published = r.publishedMark() })
	})
}

func (r *run) kubeletNeedsRestart(h *host) bool {
	return r.kubeletDiffers(h) || !h.facts.lists("active", "kubelet")
}

// revive has the members register again whose Nodes have been deleted.
func (r *run) revive(ctx context.Context) error {
	nodes, _, err := r.nodes(ctx)
	if err != nil {
		return err
	}
	return r.inTurn("register %s again", r.pick(staying, member, func(h *host) bool { return nodes[h.Name] == nil }), func(h *host) error {
		if err := r.restartKubelet(ctx, h); err != nil {
			return err
		}
		return r.do(ctx, r.leader(), "await-node", remote.Values{"node": h.Name, "ready": ""})
	})
}

// nodePatch returns the merge patch that gives a Node its labels and taints, and takes away those that it was given before; or nil.
func (r *run) nodePatch(h *host, n *corev1.Node) []byte {
	if n == nil {
		return nil
	}
	before, wanted, labels := r.state.Nodes[h.Host.Host].Host, maps.Clone(h.Labels), map[string]*string{}
	if controlPlane(h) {
		wanted = map[string]string{blueprint.ControlPlaneKey: ""}
		maps.Copy(wanted, h.Labels)
	}
	for key := range before.Labels {
		_, stays := wanted[key]
		if _, has := n.Labels[key]; has && !stays {
			labels[key] = nil
		}
	}
	for key, value := range wanted {
		if has, ok := n.Labels[key]; !ok || has != value {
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
		if t := (corev1.Taint{Key: own.Key, Value: own.Value, Effect: corev1.TaintEffect(own.Effect)}); !slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) }) {
			taints, changed = append(taints, t), true
		}
	}
	spec := object{"taints": taints}
	if h.Cordoned {
		spec["unschedulable"] = false
	} else if len(labels) == 0 && !changed {
		return nil
	}
	// Taints are one list, which controllers change too.
	patch, _ := json.Marshal(object{"metadata": object{"labels": labels, "resourceVersion": n.ResourceVersion}, "spec": spec})
	return patch
}

// labelNodes tries again if a Node has changed under it.
func (r *run) labelNodes(ctx context.Context) (err error) {
	const attempts = 5
	for range attempts {
		nodes, _, unread := r.nodes(ctx)
		if err = unread; err != nil {
			return err
		}
		for _, h := range r.pick(staying, member) {
			if patch := r.nodePatch(h, nodes[h.Name]); patch != nil && err == nil {
				r.Log(h.Host.Host, "setting its labels and taints")
				err = r.do(ctx, r.leader(), "patch-node", remote.Values{"node": h.Name, "patch": string(patch)})
			}
		}
		if err == nil {
			return r.save(ctx, func() {
				for _, h := range r.pick(staying, member) {
					h.Cordoned = false
					r.state.Nodes[h.Host.Host] = h.node
				}
			})
		}
	}
	return fmt.Errorf("set labels and taints: %w", err)
}
