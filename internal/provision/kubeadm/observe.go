package kubeadm

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"

	"github.com/slipway-fleet/slipway/internal/provision"
)

// observe connects to the control planes of a cluster as it was built, and changes no host. The connections last as
// long as the context.
func (d Driver) observe(ctx context.Context, task *provision.Task) (*run, error) {
	r, err := d.begin(task)
	if err != nil {
		return nil, err
	}
	// The workers are listed too, because connectHosts drops the pinned key of any host that is not.
	for _, address := range slices.Sorted(maps.Keys(r.state.Nodes)) {
		h := &host{node: r.state.Nodes[address]}
		h.gone = !controlPlane(h)
		r.hosts = append(r.hosts, h)
	}
	err = r.connectHosts(ctx)
	if len(r.pick(member, controlPlane)) == 0 {
		return nil, errors.Join(errors.New("no control plane can be reached"), err)
	}
	return r, nil
}

// ReadyHosts returns the addresses of the hosts whose nodes are ready, and not cordoned.
func (d Driver) ReadyHosts(ctx context.Context, task *provision.Task) (addresses []string, _ error) {
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	r, err := d.observe(ctx, task)
	if err != nil {
		return nil, err
	}
	nodes, _, err := r.nodes(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range r.hosts {
		n := nodes[h.Name]
		if isReady(n) && !n.Spec.Unschedulable {
			addresses = append(addresses, h.Host.Host)
		}
	}
	return addresses, nil
}

// Tunnel returns a function that connects to the API server over SSH, for as long as the context lasts.
func (d Driver) Tunnel(ctx context.Context, task *provision.Task) (func(context.Context) (net.Conn, error), error) {
	r, err := d.observe(ctx, task)
	if err != nil {
		return nil, err
	}
	leader := r.leader()
	return func(ctx context.Context) (net.Conn, error) {
		return leader.remote.Dial(ctx, apiAddress(leader.Address))
	}, nil
}
