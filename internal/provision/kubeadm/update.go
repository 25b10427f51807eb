package kubeadm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
)

// updater upgrades and reconfigures the nodes that are already members.
type updater struct {
	*run
	installer installer
}

// switchSandbox configures the pause image of a new version or repository. One host pulls it first, since no pod starts
// without it.
func (u updater) switchSandbox(ctx context.Context) error {
	h := u.pick(staying, controlPlane)[0]
	pause := h.facts["pause"]
	if pause == u.state.Sandbox {
		return nil
	}
	return u.Step("switch to "+pause, func() error {
		values := remote.Values{"pause": pause, "kubeadm.yaml": u.want.initConfig(h, u.want.Version, nil)}
		if err := u.do(ctx, h, "pull", values); err != nil {
			return err
		}
		if err := u.save(ctx, func() { u.state.Sandbox = pause }); err != nil {
			return err
		}
		return concurrently(u.pick(staying), func(h *host) error { return u.installer.configure(ctx, h) })
	})
}

// upgrade upgrades one node at a time, the control planes first. kubeadm itself would let a worker become newer than
// them.
func (u updater) upgrade(ctx context.Context) error {
	// A control plane that is leaving has not been prepared, and must still not be older than a kubelet.
	late := u.pick(not(staying), member, controlPlane, u.want.outdated)
	if err := u.sequentially("prepare %s", late, func(h *host) error { return u.installer.prepare(ctx, h) }); err != nil {
		return err
	}
	hosts := slices.Concat(
		u.pick(member, controlPlane, u.want.outdated),
		u.pick(staying, member, not(controlPlane), u.want.outdated),
	)
	return u.withQuorumCheck(ctx, "upgrade %s to "+u.want.Version, hosts, func(h *host) error {
		return u.upgradeNode(ctx, h)
	})
}

// upgradeNode upgrades a node's components, drains it, and upgrades its kubelet. It records the version last, so an
// interrupted upgrade is repeated.
func (u updater) upgradeNode(ctx context.Context, h *host) error {
	nodes, _, err := u.nodes(ctx)
	if err != nil {
		return err
	}
	if err := u.upgradeComponents(ctx, h); err != nil {
		return err
	}
	await := remote.Values{"node": h.Name, "ready": ""}
	if isReady(nodes[h.Name]) {
		await["ready"] = string(corev1.ConditionTrue)
	}
	if len(nodes) > 1 && nodes[h.Name] != nil { // The only node's pods would have nowhere to go.
		if err := u.drain(ctx, h); err != nil {
			return err
		}
		await["uncordon"] = ""
	}
	if err := u.installer.install(ctx, h, "kubelet", "kubectl"); err != nil {
		return err
	}
	if err := u.restartKubelet(ctx, h); err != nil {
		return err
	}
	if err := u.do(ctx, u.leader(), "await-node", await); err != nil {
		return err
	}
	if err := u.do(ctx, h, "record", remote.Values{"mark.version": u.want.Version}); err != nil {
		return err
	}
	return u.probe(ctx, h)
}

// upgradeComponents runs kubeadm upgrade on a host. The first control plane also upgrades the cluster's own version.
func (u updater) upgradeComponents(ctx context.Context, h *host) error {
	values := remote.Values{"upgrade.yaml": u.want.upgradeConfig()}
	isFirst := u.built.Version != u.want.Version
	if isFirst {
		values["kubeadm.yaml"] = u.want.initConfig(h, u.built.Version, nil)
	}
	// kubeadm rewrites the static pods, which must not count as drift.
	if controlPlane(h) && !u.want.controlPlaneDiffers(h) {
		maps.Copy(values, u.want.controlPlaneDigests())
	}
	if err := u.do(ctx, h, "upgrade", values); err != nil {
		return err
	}
	if !isFirst {
		return nil
	}
	upgraded := *u.built
	upgraded.Version = u.want.Version
	return u.save(ctx, func() { u.built = &upgraded })
}

// restartKubelet writes the kubelet's settings, restarts it, and waits until it is healthy.
func (u updater) restartKubelet(ctx context.Context, h *host) error {
	address := fmt.Sprint(cmp.Or[any](u.want.Kubelet["healthzBindAddress"], "127.0.0.1"))
	port := fmt.Sprint(cmp.Or[any](u.want.Kubelet["healthzPort"], 10248))
	values := remote.Values{"mark.kubelet": u.want.kubeletDigest(h), "health": ""}
	if port != "0" {
		values["health"] = "http://" + net.JoinHostPort(address, port) + "/healthz"
	}
	return u.do(ctx, h, "kubelet", u.want.withConfig(h, values))
}

// reconfigure applies changed settings to one node at a time, so that a bad setting breaks only the first.
func (u updater) reconfigure(ctx context.Context) error {
	kubelets := u.pick(staying, member, u.want.kubeletNeedsRestart)
	err := u.sequentially("restart the kubelet of %s with its settings", kubelets, func(h *host) error {
		return u.restartKubelet(ctx, h)
	})
	if err != nil {
		return err
	}
	planes := u.pick(staying, member, u.want.controlPlaneDiffers)
	err = u.withQuorumCheck(ctx, "apply the control plane's settings to %s", planes, func(h *host) error {
		values := u.want.controlPlaneDigests()
		if h.facts["mark.etcd"] != values["mark.etcd"] {
			values["etcd"] = ""
		}
		return u.do(ctx, h, "control-plane", u.want.withConfig(h, values))
	})
	if err != nil {
		return err
	}
	return u.publish(ctx)
}

// publish stores changed settings in the cluster's ConfigMaps, and applies the add-ons that they affect.
func (u updater) publish(ctx context.Context) error {
	if u.state.Published == u.want.publishedDigest() {
		return nil
	}
	return u.Step("store the settings in the cluster", func() error {
		var addons []string
		was, is := u.built, u.want
		differ := func(a, b any) bool {
			return was.Cluster.ImageRepository != is.Cluster.ImageRepository || !document.Same(a, b)
		}
		if !is.Cluster.DNS.Disabled && differ(was.Cluster.DNS, is.Cluster.DNS) {
			addons = append(addons, "coredns")
		}
		if !is.Cluster.Proxy.Disabled &&
			differ([]any{was.Cluster.Proxy, was.Proxy}, []any{is.Cluster.Proxy, is.Proxy}) {
			addons = append(addons, "kube-proxy")
		}
		values := u.want.withConfig(u.leader(), remote.Values{"addons": lines(addons...)})
		if err := u.do(ctx, u.leader(), "publish", values); err != nil {
			return err
		}
		return u.save(ctx, func() { u.state.Published = u.want.publishedDigest() })
	})
}

// reregister restarts the kubelets whose Node objects have been deleted, so that they register again.
func (u updater) reregister(ctx context.Context) error {
	nodes, _, err := u.nodes(ctx)
	if err != nil {
		return err
	}
	missing := u.pick(staying, member, func(h *host) bool { return nodes[h.Name] == nil })
	return u.sequentially("register %s again", missing, func(h *host) error {
		if err := u.restartKubelet(ctx, h); err != nil {
			return err
		}
		return u.do(ctx, u.leader(), "await-node", remote.Values{"node": h.Name, "ready": ""})
	})
}
