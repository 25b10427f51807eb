package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// inspector finds drift, and changes no host.
type inspector struct {
	*run
	installer installer
}

// inspect adds a finding for each thing that the other phases would do, and changes no host. It fails if it could not
// read everything.
func (in inspector) inspect(ctx context.Context) error {
	return in.Step("check the hosts", func() error {
		unreachable := in.connectHosts(ctx)
		planes := in.pick(staying, member, controlPlane)
		if len(planes) == 0 {
			return errors.Join(unreachable, errors.New("no host that can be reached is a control plane of the cluster"))
		}
		h := in.leader()
		if expired(h) { // The API would not answer.
			lockedOut := fmt.Errorf("the certificates of host %s expired on %s", h, expiry(h).Format(time.DateOnly))
			unsaved := in.save(ctx, func() { in.recordCredentials(planes...) })
			return errors.Join(unreachable, lockedOut, unsaved)
		}
		nodes, agent, unread := in.nodes(ctx)
		if unread == nil && !agent {
			in.Findings = append(in.Findings, "start the agent, which is missing")
		}
		stored := in.state.StandardCNI
		in.state.StandardCNI = in.installer.needsStandardCNI() // As a change would, but a check must not store it.
		for _, h := range in.pick(staying) {
			in.Findings = append(in.Findings, in.findings(h, nodes)...)
		}
		in.state.StandardCNI = stored
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			if !slices.ContainsFunc(in.hosts, func(h *host) bool { return h.Name == name }) {
				in.Log("", "warning: node %s is none of the cluster's hosts, and is left alone", name)
			} else if !isReady(nodes[name]) {
				in.Log("", "warning: node %s is not ready", name)
			}
		}
		unsaved := in.save(ctx, func() { in.recordCredentials(planes...) })
		return errors.Join(unreachable, unread, unsaved)
	})
}

// findings returns the steps that would fix one host. nodes is nil if they could not be listed.
func (in inspector) findings(h *host, nodes map[string]*corev1.Node) (steps []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			steps = append(steps, fmt.Sprintf(format, append([]any{h}, args...)...))
		}
	}
	if !h.member {
		add(true, "reset host %s, which is no longer a node of the cluster, and join it again")
		return steps
	}
	files, err := in.installer.files(h)
	wrong := in.installer.misconfigured(h, files)
	add(err == nil && wrong != "", "restore %[2]s on host %[1]s", wrong)
	add(in.want.outdated(h), "upgrade host %s to %s", in.want.Version)
	add(in.want.kubeletDiffers(h), "restore the kubelet's settings on host %s")
	add(!h.facts.lists("active", "kubelet"), "start the kubelet of host %s, which has stopped")
	add(in.want.controlPlaneDiffers(h), "restore the control plane's settings on host %s")
	add(nodes != nil && nodes[h.Name] == nil, "register host %s again, whose node is missing")
	add(in.nodePatch(h, nodes[h.Name]) != nil, "restore the labels and taints of host %s")
	return steps
}
