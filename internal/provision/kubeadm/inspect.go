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

// inspect changes no host. It finds what the other phases would do, and fails if it cannot look at all.
func (r *run) inspect(ctx context.Context) error {
	return r.Step("check the hosts", func() error {
		unreachable, planes := r.survey(ctx), r.pick(staying, member, controlPlane)
		if len(planes) == 0 {
			return errors.Join(unreachable, errors.New("no host that can be reached is a control plane of the cluster"))
		}
		if h := r.leader(); expired(h) { // The API would not answer.
			lockedOut := fmt.Errorf("the certificates of host %s expired on %s", h, expiry(h).Format(time.DateOnly))
			return errors.Join(unreachable, lockedOut, r.save(ctx, func() { r.noteCredentials(planes...) }))
		}
		nodes, agent, unread := r.nodes(ctx)
		if unread != nil {
			nodes = nil
		} else if !agent {
			r.Findings = append(r.Findings, "start the agent, which is missing")
		}
		stored := r.state.StandardCNI
		r.state.StandardCNI = r.needsStandardCNI() // As a change would, but a check must not store it.
		for _, h := range r.pick(staying) {
			r.Findings = append(r.Findings, r.findings(h, nodes)...)
		}
		r.state.StandardCNI = stored
		for _, name := range slices.Sorted(maps.Keys(nodes)) {
			if !slices.ContainsFunc(r.hosts, func(h *host) bool { return h.Name == name }) {
				r.Log("", "warning: node %s is none of the cluster's hosts, and is left alone", name)
			} else if !isReady(nodes[name]) {
				r.Log("", "warning: node %s is not ready", name)
			}
		}
		return errors.Join(unreachable, unread, r.save(ctx, func() { r.noteCredentials(planes...) }))
	})
}

// findings returns the steps that would mend one host. The nodes are nil if they cannot be listed.
func (r *run) findings(h *host, nodes map[string]*corev1.Node) (steps []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			steps = append(steps, fmt.Sprintf(format, append([]any{h}, args...)...))
		}
	}
	if !h.member {
		add(true, "reset host %s, which is no longer a node of the cluster, and join it again")
		return steps
	}
	files, err := r.files(h)
	wrong := r.misconfigured(h, files)
	add(err == nil && wrong != "", "restore %[2]s on host %[1]s", wrong)
	add(r.outdated(h), "upgrade host %s to %s", r.want.Version)
	add(r.kubeletDiffers(h), "restore the kubelet's settings on host %s")
	add(!h.facts.lists("active", "kubelet"), "start the kubelet of host %s, which has stopped")
	add(r.controlPlaneDiffers(h), "restore the control plane's settings on host %s")
	add(nodes != nil && nodes[h.Name] == nil, "register host %s again, whose node is missing")
	add(r.nodePatch(h, nodes[h.Name]) != nil, "restore the labels and taints of host %s")
	return steps
}
