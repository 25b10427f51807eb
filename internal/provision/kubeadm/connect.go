package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
)

// owner returns the ownership record of this cluster's hosts.
func (r *run) owner() string { return r.UUID + " " + r.Workspace + "/" + r.Cluster }

func (r *run) owns(h *host) bool { return h.facts["owner"] == r.owner() }

// listHosts lists the desired hosts, and then those that the cluster has and should no longer have.
func (r *run) listHosts() {
	var addresses []string
	for _, wanted := range r.want.Hosts {
		h := &host{node: r.state.Nodes[wanted.Host]}
		h.Host = wanted
		r.hosts = append(r.hosts, h)
		addresses = append(addresses, wanted.Host)
	}
	for _, address := range slices.Sorted(maps.Keys(r.state.Nodes)) {
		if r.want.Host(address) == nil {
			r.hosts = append(r.hosts, &host{node: r.state.Nodes[address], leaving: true})
			addresses = append(addresses, address)
		}
	}
	for _, named := range slices.Concat(r.SkipHosts, r.TrustHosts) {
		if named != r.want.SSH.BastionHost && !slices.ContainsFunc(r.hosts, func(h *host) bool { return h.is(named) }) {
			r.Log("", "warning: the cluster has no host %s%s", problem.Quote(named), problem.Suggest(named, addresses))
		}
	}
}

func (r *run) skips(h *host) bool { return h.gone || slices.ContainsFunc(r.SkipHosts, h.is) }

// connectHosts connects to the hosts that are not skipped, pins their keys, and probes them. It continues after a
// failure, and returns the errors of all hosts.
func (r *run) connectHosts(ctx context.Context) error {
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
	unreachable := concurrently(filter(r.hosts, not(r.skips)), func(h *host) error {
		connection, err := dialer.Dial(ctx, h.Host.Host, func(line string) {
			// The driver causes these two warnings of kubeadm on purpose.
			if !strings.Contains(line, "controlPlaneEndpoint overrides bindPort") &&
				!strings.Contains(line, "slipway-no-certificates") {
				r.Log(h.Host.Host, "%s", line)
			}
		})
		if err != nil {
			h.remote = nil
			return r.withAdvice(h, err)
		}
		h.remote = connection
		if err := r.probe(ctx, h); err != nil {
			h.remote = nil
			return r.withAdvice(h, err)
		}
		return nil
	})
	for _, h := range r.pick() {
		// Once the cluster exists, a host that it has not claimed is not a member, whatever the host itself reports.
		_, claimed := r.state.Nodes[h.Host.Host]
		h.member = r.owns(h) && h.facts.has("mark.joined") && h.facts.has("node") && (claimed || r.built == nil)
	}
	unsaved := r.save(ctx, func() { r.state.HostKeys = dialer.Pins() }) // The keys of the reachable hosts still count.
	return errors.Join(unreachable, unsaved)
}

// withAdvice adds the host, and what the user can do, to an error from connecting to it.
func (r *run) withAdvice(h *host, err error) error {
	if changed, ok := errors.AsType[remote.KeyChanged](err); ok {
		return fmt.Errorf("%w; if you expect that, run: slipway cluster retry %s --trust-host %s",
			changed, r.Cluster, changed.Host)
	}
	if _, claimed := r.state.Nodes[h.Host.Host]; claimed {
		return fmt.Errorf("host %s: %w; to go on without it, pass --skip-host %[1]s to slipway cluster retry", h, err)
	}
	return fmt.Errorf("host %s: %w", h, err)
}

// probe refreshes the host's facts.
func (r *run) probe(ctx context.Context, h *host) error {
	values := remote.Values{"zone": r.want.TimeZone, "repository": r.want.Cluster.ImageRepository}
	answers, err := r.script(ctx, h, "probe", values)
	if err != nil {
		return err
	}
	seconds, _ := strconv.ParseInt(answers["clock"], 10, 64) // An invalid clock counts as a large skew.
	h.facts = facts(answers)
	h.skew = time.Since(time.Unix(seconds, 0)).Abs()
	return nil
}

// targetRemoval replaces the desired state with the cluster as it was built, without the leaving hosts.
func (r *run) targetRemoval(leaving, gone []string) {
	rest := cmp.Or(r.built, r.want.Blueprint).Without(leaving)
	rest.SSH = r.want.SSH
	r.want = desired{rest}
	r.hosts = nil
	for _, address := range slices.Sorted(maps.Keys(r.state.Nodes)) {
		h := &host{node: r.state.Nodes[address], leaving: slices.Contains(leaving, address)}
		h.gone = r.built == nil || slices.Contains(gone, address) // Without a control plane there is nothing to drain.
		if h.leaving || h.Known {
			r.hosts = append(r.hosts, h)
		}
	}
}
