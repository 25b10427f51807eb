package kubeadm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/slipway-fleet/slipway/internal/provision/remote"
)

// forget takes a host out of etcd, and deletes its Node.
func (r *run) forget(ctx context.Context, h *host) error {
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

func (r *run) leaveEtcd(ctx context.Context, h *host) error {
	answers, err := r.script(ctx, r.leader(), "etcd", remote.Values{"call": "list", "request": "{}"})
	var list struct {
		Members []struct {
			ID       string
			PeerURLs []string
		}
	}
	if err == nil {
		err = json.Unmarshal([]byte(answers["reply"]), &list)
	}
	for _, m := range list.Members {
		if err == nil && slices.Contains(m.PeerURLs, "https://"+net.JoinHostPort(h.Address, "2380")) {
			request, _ := json.Marshal(object{"ID": m.ID})
			err = r.do(ctx, r.leader(), "etcd", remote.Values{"call": "remove", "request": string(request)})
		}
	}
	return err
}

// release resets a host that is this cluster's, and gives it up. One that is skipped, or has become another's, is left as it is.
func (r *run) release(ctx context.Context, h *host) error {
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

// removeLost takes out the hosts that are leaving and serve no more. They go before any joins, because etcd counts a dead member against its majority.
func (r *run) removeLost(ctx context.Context) error {
	lost := slices.DeleteFunc(slices.Clone(r.hosts), func(h *host) bool { return staying(h) || h.member })
	return r.inTurn("remove %s", lost, func(h *host) error {
		if err := r.forget(ctx, h); err != nil {
			return err
		}
		return r.release(ctx, h)
	})
}

// removeNodes takes out the members that are leaving, once those that take their place have joined.
func (r *run) removeNodes(ctx context.Context) error {
	return r.disturbing(ctx, "remove %s", r.pick(not(staying), member), func(h *host) error {
		nodes, _, err := r.nodes(ctx)
		if h.Cordoned = true; err == nil {
			err = r.save(ctx, func() { r.state.Nodes[h.Host.Host] = h.node })
		}
		if err == nil && nodes[h.Name] != nil {
			err = r.drain(ctx, h)
		}
		if h.member = false; err == nil && controlPlane(h) { // The relays stop using it before it stops.
			err = together(r.pick(staying), func(other *host) error { return r.configure(ctx, other) })
		}
		if err == nil {
			err = r.do(ctx, h, "retire", nil)
		}
		if err == nil {
			err = r.forget(ctx, h)
		}
		if err != nil {
			return err
		}
		return r.release(ctx, h)
	})
}

// vacate removes some hosts, and keeps the cluster as it was built on the others.
func (r *run) vacate(ctx context.Context, leaving, gone []string) error {
	rest := cmp.Or(r.built, r.want).Without(leaving)
	rest.SSH = r.want.SSH
	r.want, r.hosts = rest, nil
	for _, address := range slices.Sorted(maps.Keys(r.state.Nodes)) {
		h := &host{node: r.state.Nodes[address], leaving: slices.Contains(leaving, address)}
		h.gone = r.built == nil || slices.Contains(gone, address) // Without a control plane there is nothing to drain.
		if h.leaving || h.Known {
			r.hosts = append(r.hosts, h)
		}
	}
	if r.built != nil && slices.ContainsFunc(r.hosts, not(staying)) {
		if err := r.Step("check the hosts", func() error { return cmp.Or(r.survey(ctx), r.checkControlPlanes()) }); err != nil {
			return err
		}
		if err := r.renewExpired(ctx); err != nil {
			return err
		}
	}
	if err := r.removeLost(ctx); err != nil {
		return err
	}
	if err := r.removeNodes(ctx); err != nil {
		return err
	}
	return r.save(ctx, func() {
		if r.built != nil {
			r.built.Hosts = rest.Hosts
		}
		maps.DeleteFunc(r.state.HostKeys, func(address, _ string) bool { return slices.Contains(leaving, address) })
	})
}

// destroy resets every host that the cluster has claimed. It touches none unless it can reach all that are not skipped.
func (r *run) destroy(ctx context.Context) error {
	r.hosts = slices.DeleteFunc(r.hosts, func(h *host) bool { return r.state.Nodes[h.Host.Host].Name == "" })
	if len(r.hosts) == 0 {
		return nil
	}
	if err := r.Step("check the hosts", func() error { return r.survey(ctx) }); err != nil {
		return err
	}
	if err := r.save(ctx, func() { r.built, r.state.Founding, r.state.Sandbox, r.Machines.Kubeconfig = nil, nil, "", "" }); err != nil {
		return err
	}
	return together(r.hosts, func(h *host) error { return r.Step("reset "+h.String(), func() error { return r.release(ctx, h) }) })
}
