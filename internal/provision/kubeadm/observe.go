package kubeadm

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"

	"github.com/slipway-fleet/slipway/internal/provision"
)

// observe connects to the control planes of a cluster as it was built, and changes no host. The connections last as long as the context.
func (d Driver) observe(ctx context.Context, task *provision.Task) (*run, error) {
	r, err := d.begin(task)
	if err != nil {
		return nil, err
	}
	for _, address := range slices.Sorted(maps.Keys(r.state.Nodes)) { // The survey keeps only the keys of the hosts that it is given.
		h := &host{node: r.state.Nodes[address]}
		h.gone = !controlPlane(h)
		r.hosts = append(r.hosts, h)
	}
	if err := r.survey(ctx); len(r.pick(member, controlPlane)) == 0 {
		return nil, errors.Join(errors.New("no control plane can be reached"), err)
	}
	return r, nil
}

// ReadyHosts returns the addresses of the hosts whose nodes are ready, and not cordoned.
func (d Driver) ReadyHosts(ctx context.Context, task *provision.Task) (addresses []string, _ error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	r, err := d.observe(ctx, task)
	if err != nil {
		return nil, err
	}
	nodes, _, err := r.nodes(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range r.hosts {
		if n := nodes[h.Name]; isReady(n) && !n.Spec.Unschedulable {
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
