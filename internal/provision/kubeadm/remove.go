package kubeadm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/slipway-fleet/slipway/internal/provision/remote"
)

// remover takes nodes out of the cluster, and resets their hosts.
type remover struct {
	*run
	installer installer
}

// deregister takes a host out of etcd, and deletes its Node.
func (r remover) deregister(ctx context.Context, h *host) error {
	if !h.Known || r.built == nil {
		return nil
	}
	if controlPlane(h) {
		if err := r.leaveEtcd(ctx, h); err != nil {
			return fmt.Errorf("take %s out of etcd: %w", h, err)
		}
	}
	return r.do(ctx, r.leader(), "delete-node", remote.Values{"node": h.Name})
}

func (r remover) leaveEtcd(ctx context.Context, h *host) error {
	answers, err := r.script(ctx, r.leader(), "etcd", remote.Values{"call": "list", "request": "{}"})
	if err != nil {
		return err
	}
	var list struct {
		Members []struct {
			ID       string
			PeerURLs []string
		}
	}
	if err := json.Unmarshal([]byte(answers["reply"]), &list); err != nil {
		return fmt.Errorf("read the list of members: %w", err)
	}
	for _, m := range list.Members {
		if !slices.Contains(m.PeerURLs, "https://"+net.JoinHostPort(h.Address, "2380")) {
			continue
		}
		request, _ := json.Marshal(object{"ID": m.ID}) // A string always marshals.
		if err := r.do(ctx, r.leader(), "etcd", remote.Values{"call": "remove", "request": string(request)}); err != nil {
			return err
		}
	}
	return nil
}

// release resets a host and removes it from the state. A host that is skipped, or that another cluster owns now, is not
// reset.
func (r remover) release(ctx context.Context, h *host) error {
	if h.remote == nil || !r.owns(h) {
		r.Log(h.Host.Host, "it is left as it is")
	} else if err := r.do(ctx, h, "release", nil); err != nil {
		return err
	}
	return r.save(ctx, func() {
		delete(r.state.Nodes, h.Host.Host)
		delete(r.state.HostKeys, h.Host.Host)
	})
}

// removeLost removes the leaving hosts that are no longer members. It runs before any join, because a dead etcd member
// counts against the quorum.
func (r remover) removeLost(ctx context.Context) error {
	lost := filter(r.hosts, not(staying), not(member))
	return r.sequentially("remove %s", lost, func(h *host) error {
		if err := r.deregister(ctx, h); err != nil {
			return err
		}
		return r.release(ctx, h)
	})
}

// removeNodes removes the members that are leaving. It runs after their replacements have joined.
func (r remover) removeNodes(ctx context.Context) error {
	return r.withQuorumCheck(ctx, "remove %s", r.pick(not(staying), member), func(h *host) error {
		return r.removeNode(ctx, h)
	})
}

// removeNode drains a member, stops it, takes it out of the cluster and resets it.
func (r remover) removeNode(ctx context.Context, h *host) error {
	nodes, _, err := r.nodes(ctx)
	if err != nil {
		return err
	}
	h.Cordoned = true
	if err := r.save(ctx, func() { r.state.Nodes[h.Host.Host] = h.node }); err != nil {
		return err
	}
	if nodes[h.Name] != nil {
		if err := r.drain(ctx, h); err != nil {
			return err
		}
	}
	h.member = false
	if controlPlane(h) { // The relays stop using it before it stops.
		if err := concurrently(r.pick(staying), func(other *host) error { return r.installer.configure(ctx, other) }); err != nil {
			return err
		}
	}
	if err := r.do(ctx, h, "retire", nil); err != nil {
		return err
	}
	if err := r.deregister(ctx, h); err != nil {
		return err
	}
	return r.release(ctx, h)
}

// removeLeaving removes the leaving hosts, and records the cluster as built without them.
func (r remover) removeLeaving(ctx context.Context, leaving []string) error {
	if err := r.removeLost(ctx); err != nil {
		return err
	}
	if err := r.removeNodes(ctx); err != nil {
		return err
	}
	return r.save(ctx, func() {
		if r.built != nil {
			r.built.Hosts = r.want.Hosts
		}
		maps.DeleteFunc(r.state.HostKeys, func(address, _ string) bool { return slices.Contains(leaving, address) })
	})
}

// destroy resets every host that the cluster has claimed. It touches none unless it can reach all that are not skipped.
func (r remover) destroy(ctx context.Context) error {
	r.hosts = slices.DeleteFunc(r.hosts, func(h *host) bool { return r.state.Nodes[h.Host.Host].Name == "" })
	if len(r.hosts) == 0 {
		return nil
	}
	if err := r.Step("check the hosts", func() error { return r.connectHosts(ctx) }); err != nil {
		return err
	}
	err := r.save(ctx, func() {
		r.built = nil
		r.state.Founding = nil
		r.state.Sandbox = ""
		r.Machines.Kubeconfig = ""
	})
	if err != nil {
		return err
	}
	return concurrently(r.hosts, func(h *host) error {
		return r.Step("reset "+h.String(), func() error { return r.release(ctx, h) })
	})
}
