package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
)

// facts are what scripts/probe.sh tells of a host.
type facts remote.Values

func (f facts) has(name string) bool         { return f[name] != "" }
func (f facts) lists(name, item string) bool { return slices.Contains(strings.Fields(f[name]), item) }

// arch returns the host's architecture as Go and Kubernetes name it.
func (f facts) arch() string {
	return cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64"}[f["arch"]], f["arch"])
}

// owner is what marks a host as this cluster's.
func (r *run) owner() string { return r.UUID + " " + r.Workspace + "/" + r.Cluster }

func (r *run) owns(h *host) bool { return h.facts["owner"] == r.owner() }

// gather lists the hosts that the cluster should have, then those that it has besides.
func (r *run) gather() {
	var addresses []string
	for _, wanted := range r.want.Hosts {
		h := &host{node: r.state.Nodes[wanted.Host]}
		h.Host, r.hosts, addresses = wanted, append(r.hosts, h), append(addresses, wanted.Host)
	}
	for _, address := range slices.Sorted(maps.Keys(r.state.Nodes)) {
		if r.want.Host(address) == nil {
			r.hosts, addresses = append(r.hosts, &host{node: r.state.Nodes[address], leaving: true}), append(addresses, address)
		}
	}
	for _, named := range slices.Concat(r.SkipHosts, r.TrustHosts) {
		if named != r.want.SSH.BastionHost && !slices.ContainsFunc(r.hosts, func(h *host) bool { return h.is(named) }) {
			r.Log("", "warning: the cluster has no host %s%s", problem.Quote(named), problem.Suggest(named, addresses))
		}
	}
}

// is reports whether a host goes by a name: its address for SSH, or its node's name.
func (h *host) is(name string) bool { return name == h.Host.Host || name == h.Name && name != "" }

func (r *run) skips(h *host) bool { return h.gone || slices.ContainsFunc(r.SkipHosts, h.is) }

// survey connects to the hosts that are not skipped, pins their keys, and looks at them. It returns what kept it from any.
func (r *run) survey(ctx context.Context) error {
	pins := maps.Clone(r.state.HostKeys)
	maps.DeleteFunc(pins, func(address, _ string) bool {
		i := slices.IndexFunc(r.hosts, func(h *host) bool { return h.Host.Host == address })
		trusted := slices.Contains(r.TrustHosts, address) || i >= 0 && slices.ContainsFunc(r.TrustHosts, r.hosts[i].is)
		return trusted || i < 0 && address != r.want.SSH.BastionHost
	})
	dialer, err := remote.NewDialer(ctx, r.want.SSH, pins)
	if err != nil {
		return err
	}
	unreachable := together(slices.DeleteFunc(slices.Clone(r.hosts), r.skips), func(h *host) error {
		connection, err := dialer.Dial(ctx, h.Host.Host, func(line string) {
			// kubeadm warns of these two, which are the driver's own doing.
			if !strings.Contains(line, "controlPlaneEndpoint overrides bindPort") && !strings.Contains(line, "slipway-no-certificates") {
				r.Log(h.Host.Host, "%s", line)
			}
		})
		if err == nil {
			h.remote = connection
			err = r.probe(ctx, h)
		}
		if err != nil {
			h.remote = nil
			return r.advise(h, err)
		}
		return nil
	})
	for _, h := range r.pick() {
		// Once there is a cluster, a host that it has not claimed is not in it, whatever that host believes.
		_, claimed := r.state.Nodes[h.Host.Host]
		h.member = r.owns(h) && h.facts.has("mark.joined") && h.facts.has("node") && (claimed || r.built == nil)
	}
	return errors.Join(unreachable, r.save(ctx, func() { r.state.HostKeys = dialer.Pins() }))
}

func (r *run) advise(h *host, err error) error {
	if changed, ok := errors.AsType[remote.KeyChanged](err); ok {
		return fmt.Errorf("%w; if you expect that, run: slipway cluster retry %s --trust-host %s", changed, r.Cluster, changed.Host)
	}
	if _, claimed := r.state.Nodes[h.Host.Host]; claimed {
		return fmt.Errorf("host %s: %w; to go on without it, pass --skip-host %[1]s to slipway cluster retry", h, err)
	}
	return fmt.Errorf("host %s: %w", h, err)
}

func (r *run) probe(ctx context.Context, h *host) error {
	answers, err := r.script(ctx, h, "probe", remote.Values{"zone": r.want.TimeZone, "repository": r.want.Cluster.ImageRepository})
	if err == nil {
		seconds, _ := strconv.ParseInt(answers["clock"], 10, 64) // What is no number is far off.
		h.facts, h.skew = facts(answers), time.Since(time.Unix(seconds, 0)).Abs()
	}
	return err
}

// identify settles the name and the address of a host's node. A member keeps those that it has.
func (r *run) identify(h *host) error {
	if h.member && h.Name != "" {
		return nil
	}
	h.Name = cmp.Or(h.NodeName, strings.ToLower(h.facts["hostname"]))
	own := strings.Fields(h.facts["addresses"])
	inNetwork := slices.IndexFunc(own, func(text string) bool {
		address, _ := netip.ParseAddr(text) // What is no address is in no network.
		return slices.ContainsFunc(r.want.NodeNetworks, func(network netip.Prefix) bool { return network.Contains(address) })
	})
	switch {
	case h.NodeAddress != "" && !slices.Contains(own, h.NodeAddress):
		return fmt.Errorf("it does not have the nodeAddress %s; it has %s", h.NodeAddress, strings.Join(own, ", "))
	case h.NodeAddress != "":
		h.Address = h.NodeAddress
	case inNetwork >= 0:
		h.Address = own[inNetwork]
	case r.want.NodeNetworks != nil:
		return fmt.Errorf("none of its addresses (%s) is in internalNetworkCIDRs", strings.Join(own, ", "))
	case slices.Contains(own, h.Host.Host):
		h.Address = h.Host.Host
	case h.facts.has("outbound"):
		h.Address = h.facts["outbound"]
	case len(own) == 1:
		h.Address = own[0]
	default:
		return fmt.Errorf("it is not clear which of its addresses (%s) is its node's; give nodeAddress", strings.Join(own, ", "))
	}
	return nil
}
